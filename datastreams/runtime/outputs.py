"""Encodes and checks what a transform stage writes, before it joins the transaction.

A record that Kafka would refuse becomes a dead letter here, instead of an abort without end.
"""

from typing import Any

from datastreams.dsl.graph import Context, Emit, Write
from datastreams.errors import Reject, Unavailable
from datastreams.kafka.cluster import Limits
from datastreams.records import ID_HEADER, Headers, Raw
from datastreams.runtime.partition import Replay
from datastreams.runtime.transactions import Output


class Outputs:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.records: list[Output] = []
        self.bytes = 0
        #: The input that last passed its id on, and how many times.
        self._named: Raw | None = None
        self._index = 0

    def forget_input(self) -> None:
        self._named = None

    def _onward(self, raw: Raw, headers: Headers) -> Headers:
        """Headers travel on, but each output of a named record needs a name of its own."""
        self._index = self._index + 1 if raw is self._named else 0
        self._named = raw
        suffix = b"/%d.%d" % (self._index, raw.row.edits if isinstance(raw, Replay) else 0)
        return [
            (name, value + suffix if value and name == ID_HEADER else value)
            for name, value in headers
        ]

    def writer(self, node: Write, limits: Limits) -> Emit:
        context, append, topic = self._context, self.records.append, node.topic
        name, label = topic.name, f"to({topic.name})"
        encode_key, encode_value = topic.key.encode, topic.value.encode
        (max_bytes, needs_key), carries_headers = limits, node.headers

        def write(key: Any, value: Any) -> None:
            context.step = label
            try:
                key = None if key is None else encode_key(key)
                value = None if value is None else encode_value(value)
            except Unavailable:
                raise
            except Exception as error:
                raise Reject(f"The record does not fit {name}: {error}") from error
            size = (len(key) if key else 0) + (len(value) if value else 0)
            if headers := context.raw.headers() if carries_headers else None:
                headers = self._onward(context.raw, headers)
                size += sum(len(each) + len(data or b"") for each, data in headers)
            if size > max_bytes:
                raise Reject(f"The record has {size} bytes, and {name} takes {max_bytes}.")
            if needs_key and key is None:
                raise Reject(f"The record has no key, and {name} is compacted.")
            self.bytes += size
            append((name, value, key, -1, headers))

        return write
