"""Keys and values as text that a person reads and writes, whatever their format."""

import contextlib
import re
from collections.abc import Buffer, Callable
from typing import Any, NamedTuple

import msgspec

from datastreams.errors import Reject, Unavailable
from datastreams.formats.base import Format
from datastreams.formats.basic import TEXT, Json, Text

_ENCODER = msgspec.json.Encoder(enc_hook=str)


class Shown(NamedTuple):
    text: str
    #: Why the bytes do not decode, in which case `text` is their hex.
    problem: str = ""
    #: What can be read of bytes that do not decode.
    legible: str = ""
    #: The size in bytes, if only the start is here.
    cut_from: int = 0


def _is_json(format: Format[Any]) -> bool:
    return isinstance(format, Json)


def _is_text(format: Format[Any]) -> bool:
    return format is TEXT or isinstance(format, Text)


def as_json(value: Any, *, indent: int = 2) -> str:
    return msgspec.json.format(_ENCODER.encode(value), indent=indent).decode()


def to_text(format: Format[Any], data: bytes, *, indent: int = 2) -> str:
    """Raises what the format raises. JSON keeps its own numbers and unknown fields."""
    value = format.decode(data)
    if _is_json(format):
        return msgspec.json.format(data, indent=indent).decode()
    if isinstance(value, bytes):
        return value.hex(" ")
    if _is_text(format) or format.holds is str:
        return str(value)
    return as_json(value, indent=indent)


def _compact(text: str) -> bytes:
    try:
        return msgspec.json.format(text.encode(), indent=-1)
    except msgspec.DecodeError as error:
        # Nobody can count bytes in an editor.
        def line(place: re.Match[str]) -> str:
            return f"line {text.encode()[: int(place[1])].count(b'\n') + 1}"

        raise ValueError(re.sub(r"byte (\d+)", line, str(error))) from error


def from_text(format: Format[Any], text: str) -> bytes:
    """The reverse of `to_text`. Raises `Reject`, saying what does not fit, or `Unavailable`."""
    try:
        if _is_json(format):
            data = _compact(text)
        elif _is_text(format):
            data = format.encode(format.decode((text if format is TEXT else text.strip()).encode()))
        elif format.holds is str:
            data = format.encode(text)
        elif format.holds is bytes:
            data = format.encode(bytes.fromhex(text))
        else:
            data = format.encode(msgspec.json.decode(text, type=format.holds))
        format.decode(data)
    except Unavailable:
        raise
    except Exception as error:
        raise Reject(f"This does not fit {format}: {error}") from error
    return data


def show(format: Format[Any], data: Buffer | None, limit: int, *, indent: int = 2) -> Shown | None:
    """Never raises. The text has at most `limit` characters."""
    if data is None:
        return None
    data = bytes(data)
    try:
        text = to_text(format, data, indent=indent)
    except Exception as error:
        start = data[: limit // 3]
        legible = "".join(c if c.isprintable() else "·" for c in start.decode(errors="replace"))
        problem = f"It does not decode as {format}: {error}"[:500]
        return Shown(start.hex(" "), problem, legible, len(data) if start != data else 0)
    return Shown(text[:limit], cut_from=len(data) if len(text) > limit else 0)


def editable(format: Format[Any], data: bytes | None) -> str:
    """Return the text to start an edit from, which for broken JSON is whatever can be read."""
    try:
        return to_text(format, data or b"")
    except Exception:
        return (data or b"").decode(errors="replace").replace("\0", "")


def plain(data: bytes | None) -> str | None:
    """Bytes of no known format, such as a header: text if they are text, else hex."""
    if data is None:
        return None
    with contextlib.suppress(UnicodeDecodeError):
        if (text := data.decode()).isprintable():
            return text
    return data.hex(" ")


def key_from_text(format: Format[Any], text: str) -> bytes:
    """As `from_text`, but a JSON key may be given bare: nobody types {"id": 73} to mean 73."""
    try:
        return from_text(format, text)
    except Reject:
        if _is_json(format):
            with contextlib.suppress(msgspec.ValidationError):
                return format.encode(msgspec.convert(text.strip(), format.holds, strict=False))
        raise


def key_test(format: Format[Any], text: str) -> Callable[[bytes], bool]:
    """Return a test for the key that `text` means. Raises `Reject` if it fits no key."""
    encoded = key_from_text(format, text)
    if not _is_json(format):
        return encoded.__eq__
    # Writers space and wrap JSON differently, so compare what it decodes to.
    wanted = format.decode(encoded)

    def test(data: bytes) -> bool:
        try:
            return bool(format.decode(data) == wanted)
        except Exception:
            return False

    return test
