"""A record as Kafka holds it, and as a sink receives it."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Protocol

import msgspec

type Headers = Sequence[tuple[str, bytes | None]]

#: Names a record across redelivery by its source. A source that can repeat itself sets it.
ID_HEADER = "datastreams-id"


class Raw(Protocol):
    """An undecoded record. Kafka's own message fits, so the hot path wraps nothing."""

    def partition(self) -> int: ...
    def offset(self) -> int: ...
    def key(self) -> bytes | None: ...
    def value(self) -> bytes | None: ...
    def headers(self) -> Headers | None: ...
    def timestamp(self) -> tuple[int, int]: ...


class Record[K, V](msgspec.Struct, frozen=True, gc=False):
    """What a sink receives. `key` is None if the record had none, `value` if it is a delete."""

    key: K
    value: V
    #: The stage's input that this record came from.
    raw: Raw
    #: What else tells it apart: pipeline and sink, topic id, index among outputs, edits.
    origin: tuple[str, str, int, int]

    @property
    def headers(self) -> dict[str, bytes | None]:
        return dict(self.raw.headers() or ())

    @property
    def timestamp(self) -> datetime:
        return datetime.fromtimestamp(self.raw.timestamp()[1] / 1000, UTC)

    @property
    def idempotency_key(self) -> str:
        """The same on every attempt and replay, and new once the record is edited."""
        stage, topic_id, index, edits = self.origin
        raw = self.raw
        identity = self.headers.get(ID_HEADER) or (topic_id, raw.partition(), raw.offset())
        named = msgspec.json.encode((stage, identity, index, edits))
        return hashlib.blake2b(named, digest_size=16).hexdigest()
