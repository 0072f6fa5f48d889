"""Walks Avro's bytes without building anything, so that fastavro only sees what is sound.

By itself it takes a negative index for the last branch, rounds a decimal that is too long, and
builds as many items as a count claims until the bytes, or the memory, run out.
"""

from collections.abc import Callable, Mapping
from typing import Any

#: A value can take no bytes at all in Avro, and up to about 100 in Python.
MAX_VALUES = 1_000_000
#: What an empty record or collection costs, in values.
_CONTAINER = 2
_WIDTHS = {"null": 0, "boolean": 1, "float": 4, "double": 8}

#: Takes the bytes, where a value starts and how many values are still allowed; returns its end.
type Skip = Callable[[bytes, int, list[int]], int]


def _number(data: bytes, at: int) -> tuple[int, int]:
    if (byte := data[at]) < 128:
        return (byte >> 1) ^ -(byte & 1), at + 1
    end = _skip_long(data, at, [])
    bits = sum((byte & 127) << 7 * place for place, byte in enumerate(data[at:end]))
    return (bits >> 1) ^ -(bits & 1), end


def _skip_number(longest: int, last_byte: int) -> Skip:
    def skip(data: bytes, at: int, _: list[int]) -> int:
        last = at + longest - 1
        while data[at] > 127 and at < last:
            at += 1
        if at == last and data[at] > last_byte:
            raise ValueError(f"the number that reaches byte {at} is too long for its type")
        return at + 1

    return skip


_skip_int, _skip_long = _skip_number(5, 15), _skip_number(10, 1)


def _skip_bytes(data: bytes, at: int, _: list[int]) -> int:
    size, start = _number(data, at)
    if not 0 <= size <= len(data) - start:
        raise ValueError(f"byte {at} claims {size} bytes, and {len(data) - start} are left")
    return start + size


def _spend(allowed: list[int], values: int) -> None:
    allowed[0] -= values
    if allowed[0] < 0:
        raise ValueError(f"it claims more than {MAX_VALUES:,} values")


def _sequence(parts: list[Skip]) -> Skip:
    def skip(data: bytes, at: int, allowed: list[int]) -> int:
        _spend(allowed, _CONTAINER + len(parts))
        for part in parts:
            at = part(data, at, allowed)
        return at

    return skip


def _choice(branches: list[Skip]) -> Skip:
    def skip(data: bytes, at: int, allowed: list[int]) -> int:
        index, start = _number(data, at)
        if not 0 <= index < len(branches):
            raise ValueError(f"byte {at} picks choice {index} of {len(branches)}")
        return branches[index](data, start, allowed)

    return skip


def _blocks(*parts: Skip) -> Skip:
    def skip(data: bytes, at: int, allowed: list[int]) -> int:
        while True:
            count, at = _number(data, at)
            _spend(allowed, abs(count) * len(parts) or _CONTAINER)
            if not count:
                return at
            if count < 0:  # The block's size in bytes follows.
                at = _skip_long(data, at, allowed)
            for _ in range(abs(count)):
                for part in parts:
                    at = part(data, at, allowed)

    return skip


def _decimal(inner: Skip, precision: int, *, sized: bool) -> Skip:
    limit = 10 ** min(precision, 4000)

    def skip(data: bytes, at: int, allowed: list[int]) -> int:
        end = inner(data, at, allowed)
        start = _skip_long(data, at, allowed) if sized else at
        if abs(int.from_bytes(data[start:end], signed=True)) >= limit:
            raise ValueError(f"the decimal at byte {at} has more than {precision} digits")
        return end

    return skip


def _width(size: int) -> Skip:
    return lambda data, at, allowed: at + size


def _compile(schema: Any, named: Mapping[str, Any], records: dict[str, Skip]) -> Skip:
    def inner(part: Any) -> Skip:
        return _compile(part, named, records)

    match schema:
        case list():
            return _choice([inner(branch) for branch in schema])
        case "int" | "long":
            return _skip_int if schema == "int" else _skip_long
        case "string" | "bytes":
            return _skip_bytes
        case str():
            return _width(_WIDTHS[schema]) if schema in _WIDTHS else inner(named[schema])
        case {"type": "record" | "error", "name": name, "fields": fields}:
            if name not in records:
                parts: list[Skip] = []
                records[name] = _sequence(parts)  # before its fields, which may name it
                parts += [inner(field["type"]) for field in fields]
            return records[name]
        case {"type": "bytes" | "fixed" as kind, "logicalType": "decimal", "precision": digits}:
            plain = inner(schema | {"logicalType": None})
            return _decimal(plain, digits, sized=kind == "bytes")
        case {"type": "fixed", "size": size}:
            return _width(size)
        case {"type": "enum", "symbols": symbols}:
            return _choice([_width(0)] * len(symbols))
        case {"type": "array", "items": items}:
            return _blocks(inner(items))
        case {"type": "map", "values": values}:
            return _blocks(_skip_bytes, inner(values))
    return inner(schema["type"])


def checker(schema: Any, named: Mapping[str, Any]) -> Callable[[bytes], None]:
    """Return a function that raises `ValueError` unless its bytes are exactly one value."""
    skip = _compile(schema, named, {})

    def check(data: bytes) -> None:
        try:
            end = skip(data, 0, [MAX_VALUES])
        except IndexError:
            end = len(data) + 1
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if end > len(data):
            raise ValueError(f"it is cut short after {len(data)} bytes")
        if end < len(data):
            raise ValueError(f"it ends after {end} of {len(data)} bytes")

    return check
