"""`StreamEvent`, and its JSON and binary forms.

Neither JSON nor MessagePack can tell a date from text. So `values` is written as any reader
expects it, and `types` beside it names those values that need more to come back as they were.
"""

import datetime as dt
import functools
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any
from uuid import UUID, uuid4

import msgspec

from datastreams.formats.base import Format
from datastreams.formats.basic import Json

Instant = Annotated[dt.datetime, msgspec.Meta(tz=True)]
_now = functools.partial(dt.datetime.now, dt.UTC)

_TYPES: dict[str, type] = {
    kind.__name__.lower(): kind
    for kind in (Decimal, UUID, bytes, dt.date, dt.datetime, dt.time, dt.timedelta)
}
_NAMES = {kind: name for name, kind in _TYPES.items()}
_PLAIN = frozenset({str, int, bool, type(None)})


def to_plain(value: Any) -> Any:
    """Return Structs and dataclasses as dicts, and enums as their values. Scalars stay."""
    return msgspec.to_builtins(value, builtin_types=_NAMES)


class StreamEvent(msgspec.Struct, frozen=True, kw_only=True):
    """An event of any shape, for pipelines that have no type of their own for it.

    `values` holds text, numbers, booleans, None, bytes, UUIDs, dates, times and durations, and
    lists and dicts of these.
    """

    uuid: UUID = msgspec.field(default_factory=uuid4)
    type: str
    sub_type: str | None = None
    event_time: Instant = msgspec.field(default_factory=_now)
    ingest_time: Instant = msgspec.field(default_factory=_now)
    values: dict[str, Any] = {}


class _Written(msgspec.Struct, gc=False):
    uuid: UUID
    type: str
    event_time: Instant
    ingest_time: Instant
    values: dict[str, Any]
    sub_type: str | None = None
    types: dict[str, Any] = {}


def _types_in(values: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in values.items():
        kind = type(value)
        if type(name) is not str:
            raise TypeError(f"an event's values are named by text, not by {type(name).__name__}")
        if kind is float:
            if value - value:  # NaN or infinite, for which JSON has only null
                found[name] = str(value)
        elif kind in _PLAIN:
            pass
        elif kind in _NAMES:
            found[name] = _NAMES[kind]
        elif kind is dict or kind is list:
            items = value if kind is dict else {str(at): item for at, item in enumerate(value)}
            if inner := _types_in(items):
                found[name] = inner
        else:
            raise TypeError(f"the value {name} is a {kind.__name__}, which an event cannot hold")
    return found


def _restore(values: Any, types: dict[str, Any]) -> None:
    for name, kind in types.items():
        at = int(name) if isinstance(values, list) else name
        try:
            if isinstance(kind, dict):
                _restore(values[at], kind)
            elif kind in ("nan", "inf", "-inf"):
                values[at] = float(kind)
            else:
                values[at] = msgspec.convert(values[at], _TYPES[kind])
        except LookupError, TypeError, msgspec.ValidationError:
            raise ValueError(f"`types` says {kind!r} of {name}, which `values` belies") from None


def _encoder(write: Callable[[_Written], bytes]) -> Callable[[StreamEvent], bytes]:
    def encode(event: StreamEvent) -> bytes:
        at, ingested, values = event.event_time, event.ingest_time, event.values
        if at.tzinfo is None or ingested.tzinfo is None:
            raise ValueError("an event's times need a time zone")
        types = _types_in(values)
        return write(_Written(event.uuid, event.type, at, ingested, values, event.sub_type, types))

    return encode


def _decoder(read: Callable[[bytes], _Written]) -> Callable[[bytes], StreamEvent]:
    def decode(data: bytes) -> StreamEvent:
        written = read(data)
        _restore(written.values, written.types)
        return StreamEvent(
            uuid=written.uuid,
            type=written.type,
            sub_type=written.sub_type,
            event_time=written.event_time,
            ingest_time=written.ingest_time,
            values=written.values,
        )

    return decode


class _JsonEvents(Json[StreamEvent]):
    """A `Json`, so that the console shows and edits the bytes as they are."""

    def __init__(self) -> None:
        super().__init__(StreamEvent)
        self.encode = _encoder(msgspec.json.Encoder().encode)
        self.decode = _decoder(msgspec.json.Decoder(_Written).decode)


EVENT_JSON: Format[StreamEvent] = _JsonEvents()
EVENT_BINARY: Format[StreamEvent] = Format(
    _encoder(msgspec.msgpack.Encoder(uuid_format="bytes").encode),
    _decoder(msgspec.msgpack.Decoder(_Written).decode),
    holds=StreamEvent,
    name="binary StreamEvent",
)
