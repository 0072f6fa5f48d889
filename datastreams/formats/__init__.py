"""What is on a topic: how keys and values become bytes."""

from datastreams.formats.avro import Avro, ConfluentAvro
from datastreams.formats.base import Format
from datastreams.formats.basic import BYTES, INT32, INT64, TEXT, Json, Text
from datastreams.formats.debezium import Debezium, DebeziumKey, Jsonb
from datastreams.formats.events import EVENT_BINARY, EVENT_JSON, StreamEvent

__all__ = [
    "BYTES",
    "EVENT_BINARY",
    "EVENT_JSON",
    "INT32",
    "INT64",
    "TEXT",
    "Avro",
    "ConfluentAvro",
    "Debezium",
    "DebeziumKey",
    "Format",
    "Json",
    "Jsonb",
    "StreamEvent",
    "Text",
]
