"""Kafka pipelines in typed Python, run as threads of a Django deployment."""

from datastreams.dsl.flow import Flow
from datastreams.dsl.pipelines import Retry, pipeline
from datastreams.dsl.processor import Child, Processor, Store
from datastreams.dsl.stream import OneOf, Stream
from datastreams.dsl.table import Table
from datastreams.dsl.windows import Hopping, Session, Tumbling
from datastreams.errors import Blocked, Doubtful, PublishError, Reject, Unavailable
from datastreams.formats.debezium import Change
from datastreams.formats.events import StreamEvent
from datastreams.ingestion import ingest
from datastreams.records import Record
from datastreams.runtime.lookup import lookup
from datastreams.sources.capture import capture
from datastreams.state.keys import Windowed
from datastreams.topics import Topic
from datastreams.workers import Source

__all__ = [
    "Blocked",
    "Change",
    "Child",
    "Doubtful",
    "Flow",
    "Hopping",
    "OneOf",
    "Processor",
    "PublishError",
    "Record",
    "Reject",
    "Retry",
    "Session",
    "Source",
    "Store",
    "Stream",
    "StreamEvent",
    "Table",
    "Topic",
    "Tumbling",
    "Unavailable",
    "Windowed",
    "capture",
    "ingest",
    "lookup",
    "pipeline",
]
