"""Turns Debezium's JSON into records. What can be is worked out once per table definition."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec import Raw

from datastreams.conf import conf
from datastreams.errors import Blocked
from datastreams.records import ID_HEADER
from datastreams.sources.capture import needs, texts
from datastreams.sources.capture.tracked import Tracked
from datastreams.sources.capture.writer import Writer

encode = msgspec.json.Encoder().encode
_decode_object = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_row: Callable[[Raw], dict[str, Any] | None] = msgspec.json.Decoder(
    dict[str, Raw] | None
).decode


class _Place(msgspec.Struct, gc=False):
    lsn: int


class Shape:
    """The changes of one table while it has these columns."""

    def __init__(self, tracked: Tracked, columns: Mapping[str, str | None], writer: Writer) -> None:
        self.tracked = tracked
        self._writer = writer
        self._topic = tracked.topic.name
        self._name = self._topic.encode()
        self._limit = conf().max_record_bytes
        present = set(columns)
        # Debezium leaves out the undeclared columns that it was told of, but not newer ones.
        self._extra = {name for name in present if not tracked.publishes(name)}
        self._altered = {
            name: now
            for name, now in needs.altered(tracked.topic, tracked.table).items()
            if now is not None or name not in present
        }
        types = {name: column.type for name, column in tracked.table.columns.items()}
        self._texts = {
            name: texts.reader(kind)
            for name, kind in columns.items()
            if kind and (kind != "bytes" or texts.is_unknown(types.get(name, "bytea")))
        }
        self._key_names = tracked.memory.key
        now = [next((n for n in tracked.names(old) if n in present), "") for old in self._key_names]
        if not all(now):
            raise Blocked(
                f"{tracked.table.sql} has lost a column of its key ({', '.join(self._key_names)}). "
                "Capture it into a new topic."
            )
        self._renamed = now != self._key_names
        fields = [(f"c{place}", Raw, msgspec.field(name=name)) for place, name in enumerate(now)]
        key: Any = msgspec.defstruct("Key", fields, gc=False)
        head = [("before", key | None), ("after", key | None), ("op", str), ("source", _Place)]
        self._decode: Any = msgspec.json.Decoder(msgspec.defstruct("Head", head, gc=False)).decode

    def send(self, line: bytes) -> bool:
        """Produce one change. Return False, and produce nothing, if it is a TRUNCATE."""
        if self._extra or self._altered or self._texts:
            line = self._rewritten(line)
        head = self._decode(line)
        row = head.after or head.before
        if row is None:
            return False
        if self._renamed:
            row = dict(zip(self._key_names, msgspec.structs.astuple(row), strict=True))
        key = encode(row)
        if len(key) + len(line) > self._limit:
            raise Blocked(
                f"A change to the row {key[:200].decode(errors='replace')} of "
                f"{self.tracked.table.sql} has {len(key) + len(line)} bytes, and MAX_RECORD_BYTES "
                f"is {self._limit}. Raise it and the topic's max.message.bytes, or leave the large "
                "column out of the row type."
            )
        op = head.op
        if op == "r":
            # A backfill that starts over has a new LSN, and a row may or may not have changed.
            digest = hashlib.blake2b(line[: line.rfind(b',"source":{')], digest_size=12)
            identity = (
                f"{self._topic} r {self.tracked.memory.backfill} {digest.hexdigest()}".encode()
            )
        else:
            identity = b"%b %b %d %b" % (self._name, op.encode(), head.source.lsn, key)
        self._writer.produce(self._topic, line, key, headers=[(ID_HEADER, identity)])
        if op == "d":
            self._writer.produce(self._topic, None, key)
        return True

    def _rewritten(self, line: bytes) -> bytes:
        envelope: dict[str, Any] = _decode_object(line)
        for side in ("before", "after"):
            if row := _decode_row(envelope[side]):
                for name, read in self._texts.items():
                    if (text := msgspec.json.decode(row[name])) is not None:
                        row[name] = read(text)
                envelope[side] = {name: row[name] for name in row if name not in self._extra}
        return encode({"altered": self._altered} | envelope if self._altered else envelope)
