"""What is on a topic: how keys and values become bytes."""

from datastreams.formats.base import Format
from datastreams.formats.basic import BYTES, INT32, INT64, TEXT, Json, Text

__all__ = ["BYTES", "INT32", "INT64", "TEXT", "Format", "Json", "Text"]
