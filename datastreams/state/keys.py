"""Keys as state and internal topics hold them: text that says its own type.

So both sides of a join agree whatever their topics' formats, and a key from a lambda needs no
declared type. This is a stored format.
"""

from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import msgspec

from datastreams.errors import Reject

_STAMP_ZERO = 2**62
NO_KEY = "n:"


class Windowed[K](msgspec.Struct, frozen=True):
    """A key in one window. A session includes its `end`; other windows stop just before it."""

    key: K
    start: datetime
    end: datetime


def stamp(milliseconds: int) -> bytes:
    """Eight bytes that sort as the times do, and never start with 0xFF."""
    return (milliseconds + _STAMP_ZERO).to_bytes(8)


def unstamp(data: bytes) -> int:
    return int.from_bytes(data[:8]) - _STAMP_ZERO


def moment(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)


def group(tag: bytes, key: str) -> bytes:
    """A prefix that no other key's members share."""
    data = key.encode()
    return b"%b%d:%b" % (tag, len(data), data)


def _parts(letter: str, parts: tuple[Any, ...]) -> str:
    return f"{letter}:{msgspec.json.encode([encode(part) for part in parts]).decode()}"


def _datetime(key: datetime) -> str:
    return f"T:{(key.astimezone(UTC) if key.tzinfo else key).isoformat()}"


def _decimal(key: Decimal) -> str:
    text = f"{key:f}" if abs(key.adjusted()) < 1000 else str(key)
    return f"d:{text.rstrip('0').rstrip('.') if '.' in text and 'E' not in text else text}"


_ENCODERS: dict[type, Callable[[Any], str]] = {
    int: "i:{}".format,
    bool: "B:{:d}".format,
    float: "f:{!r}".format,
    UUID: "u:{}".format,
    date: "D:{}".format,
    datetime: _datetime,
    Decimal: _decimal,
    bytes: lambda key: f"b:{key.hex()}",
    tuple: lambda key: _parts("t", key),
    Windowed: lambda key: _parts("w", (key.key, key.start, key.end)),
    type(None): lambda _: NO_KEY,
}
_DECODERS: dict[str, Callable[[str], Any]] = {
    "s": str,
    "i": int,
    "B": lambda text: text == "1",
    "f": float,
    "u": UUID,
    "D": date.fromisoformat,
    "T": datetime.fromisoformat,
    "d": Decimal,
    "b": bytes.fromhex,
    "t": lambda text: tuple(map(decode, msgspec.json.decode(text))),
    "w": lambda text: Windowed(*map(decode, msgspec.json.decode(text))),
    "n": lambda _: None,
}


def encode(key: Any) -> str:
    if type(key) is str:
        return "s:" + key
    if found := _ENCODERS.get(type(key)):
        return found(key)
    if isinstance(key, Enum) and isinstance(key, str | int):
        return encode(key.value)
    return "j:" + msgspec.json.encode(key, order="deterministic").decode()


def required(key: Any) -> str:
    if key is None:
        raise Reject("The record has no key, and state is kept by key; filter it out or give one.")
    return "s:" + key if type(key) is str else encode(key)


def decode(text: str, holds: Any = Any) -> Any:
    if found := _DECODERS.get(text[0]):
        return found(text[2:])
    if holds is Any:
        raise Reject("The type of this key is not known; name it with .with_types(key=...).")
    return msgspec.json.decode(text[2:], type=holds)


def decoder(holds: Any) -> Callable[[str], Any]:
    """As `decode`, but a declared type also gives back what its text alone cannot."""
    if isinstance(holds, type) and issubclass(holds, Enum):
        return lambda text: None if text == NO_KEY else holds(decode(text, holds))
    return lambda text: text[2:] if text[0] == "s" else decode(text, holds)
