"""Kafka pipelines in typed Python, run as threads of a Django deployment."""

from datastreams.dsl.flow import Flow
from datastreams.dsl.pipelines import Retry, pipeline
from datastreams.dsl.stream import Stream
from datastreams.errors import Blocked, Doubtful, PublishError, Reject, Unavailable
from datastreams.formats.debezium import Change
from datastreams.records import Record
from datastreams.sources.capture import capture
from datastreams.topics import Topic
from datastreams.workers import Source

__all__ = [
    "Blocked",
    "Change",
    "Doubtful",
    "Flow",
    "PublishError",
    "Record",
    "Reject",
    "Retry",
    "Source",
    "Stream",
    "Topic",
    "Unavailable",
    "capture",
    "pipeline",
]
