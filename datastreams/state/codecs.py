"""Values as state and internal topics hold them: always JSON. This is a stored format."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import inspect as types

from datastreams.formats.base import Format
from datastreams.formats.basic import Json, type_name

#: For each path into a value, the kinds that it can be. "missing" is for a field with a default.
type Shape = dict[str, list[str]]

NULL = b"null"
_PACKED = b'{"$msgpack":'
_encode = msgspec.json.Encoder().encode
_decode_pair = msgspec.json.Decoder(tuple[msgspec.Raw, msgspec.Raw]).decode


@dataclass(frozen=True)
class Codec:
    encode: Callable[[Any], bytes]
    decode: Callable[[bytes], Any]
    shape: Shape


def _walk(info: types.Type, path: str, above: tuple[Any, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(info, types.Metadata):
        yield from _walk(info.type, path, above)
    elif isinstance(info, types.UnionType):
        for member in info.types:
            yield from _walk(member, path, above)
    elif fields := getattr(info, "fields", None):
        tag, by_place = getattr(info, "tag", None), getattr(info, "array_like", False)
        yield path, f"object {tag or ''}".strip()
        for index, field in enumerate(fields if info.cls not in above else ()):  # type: ignore[attr-defined]
            inner = f"{path}.{tag or ''}{':' * bool(tag)}{index if by_place else field.encode_name}"
            yield from _walk(field.type, inner, (*above, info.cls))  # type: ignore[attr-defined]
            if not field.required:
                yield inner, "missing"
    elif inner_type := getattr(info, "item_type", None) or getattr(info, "value_type", None):
        yield path, "dict" if isinstance(info, types.DictType) else "list"
        yield from _walk(inner_type, f"{path}[]", above)
    elif isinstance(info, types.TupleType):
        yield path, "tuple"
        for index, item in enumerate(info.item_types):
            yield from _walk(item, f"{path}.{index}", above)
    elif isinstance(info, types.EnumType | types.LiteralType):
        values = info.values if isinstance(info, types.LiteralType) else [e.value for e in info.cls]
        yield from ((path, repr(value)) for value in values)
    else:
        yield path, type(info).__name__.removesuffix("Type").lower()


def shape_of(holds: Any) -> Shape:
    shape: Shape = {}
    for path, kind in _walk(types.type_info(holds), "", ()):
        shape.setdefault(path, []).append(kind)
    return shape


def nested(**parts: Shape) -> Shape:
    return {
        f"{name}{path}": kinds for name, shape in parts.items() for path, kinds in shape.items()
    }


def for_type(holds: Any, format: Format[Any] | None = None) -> Codec:
    """`format` is the topic's, if the value is still as it was read.

    Raises `TypeError` for a type that cannot be written down.
    """
    shape = shape_of(holds)
    kinds = {kind for each in shape.values() for kind in each}
    if format is not None and kinds & {"any", "custom"}:
        return _through(format, shape)
    if "custom" in kinds:
        raise TypeError(
            f"{type_name(holds)} is not made of Structs, dataclasses and built-in types"
        )
    codec = Codec(_encode, msgspec.json.Decoder(holds).decode, shape)
    return _keeping_nan(codec, holds) if "float" in kinds else codec


def _through(format: Format[Any], shape: Shape) -> Codec:
    """Only the format knows what its untyped parts are."""
    if isinstance(format, Json):
        return Codec(format.encode, lambda data: format.decode(bytes(data)), shape)
    return Codec(
        lambda value: _encode(format.encode(value)),
        lambda data: format.decode(msgspec.json.decode(data, type=bytes)),
        shape | {"$format": [format.name]},
    )


def _keeping_nan(plain: Codec, holds: Any) -> Codec:
    """JSON writes NaN and the infinities as null, so a value that has one goes in MessagePack."""

    def encode(value: Any) -> bytes:
        data = plain.encode(value)
        try:
            if NULL not in data or plain.decode(data) == value:
                return data
        except msgspec.ValidationError:
            pass
        return b"%b%b}" % (_PACKED, _encode(msgspec.msgpack.encode(value)))

    def decode(data: bytes) -> Any:
        data = bytes(data)
        if not data.startswith(_PACKED):
            return plain.decode(data)
        packed = msgspec.json.decode(data[len(_PACKED) : -1], type=bytes)
        return msgspec.msgpack.decode(packed, type=holds)

    return Codec(encode, decode, plain.shape)


def join_pair(left: bytes | None, right: bytes | None) -> bytes:
    return b"[%b,%b]" % (left or NULL, right or NULL)


def split_pair(data: bytes) -> tuple[bytes | None, bytes | None]:
    left, right = map(bytes, _decode_pair(data))
    return None if left == NULL else left, None if right == NULL else right


def pair(left: Codec, right: Codec) -> Codec:
    """Either side may be None."""

    def encode(value: tuple[Any, Any]) -> bytes:
        first, second = value
        return join_pair(
            None if first is None else left.encode(first),
            None if second is None else right.encode(second),
        )

    def decode(data: bytes) -> tuple[Any, Any]:
        first, second = split_pair(data)
        return first and left.decode(first), second and right.decode(second)

    return Codec(encode, decode, nested(left=left.shape, right=right.shape))


def misread(old: Shape, new: Shape) -> str | None:
    """Return why values of the old shape would not read back whole as the new, if so."""

    def parent(path: str) -> str:
        return path.removesuffix("[]") if path.endswith("[]") else path.rpartition(".")[0]

    def named(path: str) -> str:
        return f"the field {path.lstrip('.')}" if path else "the value"

    if old.get("$format") != new.get("$format"):
        return "the format of the values has changed"
    gone = {parent(path): path for path in old if path not in new}
    for path, kinds in new.items():
        if path in old:
            wider = {*kinds, "missing"} | ({"int"} if {"decimal", "float"} & {*kinds} else set())
            if "any" not in kinds and not set(old[path]) <= wider:
                return f"{named(path)} was {' or '.join(old[path])} and is {' or '.join(kinds)}"
        elif any(each.rpartition(":")[0] == path.rpartition(":")[0] for each in old) and (
            parent(path) in old and "none" not in old[parent(path)][:1]
        ):
            if "missing" not in kinds:
                return f"{named(path)} is new and has no default"
            if parent(path) in gone:
                return f"{named(gone[parent(path)])} seems renamed to {path.lstrip('.')}"
    return None
