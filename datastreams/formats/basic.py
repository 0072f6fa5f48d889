"""JSON, text, bytes and Java's integers."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

import msgspec

from datastreams.errors import DefinitionError
from datastreams.formats.base import Format


def type_name(holds: Any) -> str:
    return holds.__name__ if isinstance(holds, type) else str(holds)


class Json[T](Format[T]):
    """JSON, validated against any type that msgspec knows. Unknown fields are ignored.

    A `Decimal` is read exactly from a number or a string, and written as `decimals` says.
    """

    def __init__(self, holds: type[T], *, decimals: Literal["number", "string"] = "number") -> None:
        super().__init__(
            msgspec.json.Encoder(decimal_format=decimals).encode,
            msgspec.json.Decoder(holds, float_hook=Decimal).decode,
            holds=holds,
            name=f"JSON {type_name(holds)}",
        )

    def check(self) -> list[str]:
        if isinstance(msgspec.inspect.type_info(self.holds), msgspec.inspect.CustomType):
            return [f"{type_name(self.holds)} is not a msgspec Struct, dataclass or built-in type."]
        return []


class Text[T: int | UUID](Format[T]):
    """A number or UUID written out in UTF-8."""

    def __init__(self, holds: type[T]) -> None:
        parse: Callable[[str], Any] = holds
        super().__init__(
            lambda value: str(value).encode(),
            lambda data: parse(data.decode()),
            holds=holds,
            name=f"text {holds.__name__}",
        )


def _java_integer(size: int) -> Format[int]:
    def decode(data: bytes) -> int:
        if len(data) != size:
            raise ValueError(f"expected an integer of {size} bytes, got {len(data)} bytes")
        return int.from_bytes(data, signed=True)

    return Format(
        lambda value: value.to_bytes(size, signed=True), decode, holds=int, name=f"int{size * 8}"
    )


TEXT: Format[str] = Format(str.encode, bytes.decode, holds=str, name="text")
BYTES: Format[bytes] = Format(lambda data: b"" + data, bytes, holds=bytes, name="bytes")
INT32 = _java_integer(4)
INT64 = _java_integer(8)


def format_for(given: Any, side: Literal["key", "value"]) -> Format[Any]:
    """Return the format that a topic's `key=` or `value=` stands for."""
    if isinstance(given, Format):
        return given
    if given is int and side == "key":
        # Eight digits of text would pass for a Java long, so a guess could misread silently.
        raise DefinitionError(
            "key=int does not say how the number is written: "
            "use formats.INT64, formats.INT32 or formats.Text(int)."
        )
    if given is UUID:
        return Text(UUID)
    return TEXT if given is str else BYTES if given is bytes else Json(given)
