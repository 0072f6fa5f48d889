"""Compiles a schema into Python functions that read its bytes, and refuse all that are unsound.

fastavro's reader takes a negative index for the last branch, rounds a decimal that is too long,
and builds as many items as a count claims. It also looks at the schema anew for each value, and so
takes twice as long. A schema's own text reaches the source below only through `repr`.
"""

import struct
from collections.abc import Callable, Mapping
from textwrap import indent
from typing import Any

from fastavro.read import LOGICAL_READERS

#: A value can take no bytes at all in Avro, and up to about 100 in Python.
MAX_VALUES = 1_000_000
#: What an empty record or collection costs, in values.
_CONTAINER = 2

# Each piece reads `value` from `data`, and moves `at` past it.
_NUMBER = """
value = data[at]; at += 1
if value > 127: value, at = rest_of_number(data, at, value, {bits})
value = (value >> 1) ^ -(value & 1)"""
_LONG = _NUMBER.format(bits=64)
_TAKE = """
end = at + value
if not at <= end <= len(data):
    raise ValueError(f"it claims {value} bytes at byte {at}, and {len(data) - at} are left")
value = data[at:end]; at = end"""
_INDEX = """
if not 0 <= value < {0}: raise ValueError(f"it picks choice {{value}} of {0} before byte {{at}}")"""
_SPEND = """
allowed[0] -= {}
if allowed[0] < 0: raise ValueError(TOO_MANY)"""
_PRIMITIVES = {
    "null": "\nvalue = None",
    "boolean": f"\nvalue = data[at]; at += 1{_INDEX.format(2)}\nvalue = value == 1",
    "int": _NUMBER.format(bits=32),
    "long": _LONG,
    "float": "\n[value] = read_float(data, at); at += 4",
    "double": "\n[value] = read_double(data, at); at += 8",
    "bytes": _LONG + _TAKE,
    "string": f"{_LONG}{_TAKE}\nvalue = value.decode()",
}


def _rest_of_number(data: bytes, at: int, first: int, bits: int) -> tuple[int, int]:
    number, shift = first & 127, 7
    while (byte := data[at]) > 127 and shift < 63:
        number |= (byte & 127) << shift
        shift += 7
        at += 1
    number |= byte << shift
    if number >> bits:
        raise ValueError(f"the number that reaches byte {at} is too long for its type")
    return number, at + 1


def _logical(schema: Mapping[str, Any]) -> Callable[..., Any] | None:
    convert = LOGICAL_READERS.get(f"{schema['type']}-{schema.get('logicalType')}")
    if not convert or schema["logicalType"] != "decimal":
        return convert
    limit = 10 ** min(schema["precision"], 4000)

    def decimal(data: bytes, *schemas: Any) -> Any:
        if abs(int.from_bytes(data, signed=True)) >= limit:
            raise ValueError(f"a decimal has more than {schema['precision']} digits")
        return convert(data, *schemas)

    return decimal


def _block(head: str, body: str) -> str:
    return f"\n{head}:{indent(body, '    ')}"


class _Compiler:
    def __init__(self, named: Mapping[str, Any]) -> None:
        self._named = named
        self._records: dict[str, str] = {}
        self.scope: dict[str, Any] = {
            "rest_of_number": _rest_of_number,
            "read_float": struct.Struct("<f").unpack_from,
            "read_double": struct.Struct("<d").unpack_from,
            "TOO_MANY": f"it claims more than {MAX_VALUES:,} values",
        }

    def _constant(self, value: object = None) -> str:
        name = f"_{len(self.scope)}"
        self.scope[name] = value
        return name

    def function(self, body: str, name: str = "") -> str:
        name = name or self._constant()
        exec(_block(f"def {name}(data, at, allowed)", f"{body}\nreturn value, at"), self.scope)
        return name

    def _record(self, schema: Mapping[str, Any]) -> str:
        if schema["name"] not in self._records:
            # Named before its fields are compiled, since they may contain it.
            name = self._records[schema["name"]] = self._constant()
            fields = dict(enumerate(schema["fields"]))
            body = _SPEND.format(_CONTAINER + len(fields))
            body += "".join(f"{self.code(f['type'])}\nv{n} = value" for n, f in fields.items())
            entries = ", ".join(f"{f['name']!r}: v{n}" for n, f in fields.items())
            self.function(f"{body}\nvalue = {{{entries}}}", name)
        return self._records[schema["name"]]

    def _collection(self, empty: str, item: str, cost: int) -> str:
        block = f"{_LONG}\ncount = abs(value){_SPEND.format(f'{cost} * count or {_CONTAINER}')}"
        block += "\nif not count: break"
        block += _block("if value < 0", _LONG)  # The block's size in bytes, for those who skip it.
        block += _block("for _ in range(count)", item)
        return self.function(f"\nitems = {empty}{_block('while True', block)}\nvalue = items")

    def code(self, schema: Any) -> str:
        match schema:
            case str():
                return _PRIMITIVES.get(schema) or self.code(self._named[schema])
            case list():
                cases = [_block(f"case {n}", self.code(each)) for n, each in enumerate(schema)]
                return _LONG + _INDEX.format(len(schema)) + _block("match value", "".join(cases))
            case _ if convert := _logical(schema):
                call = f"{self._constant(convert)}(value, {self._constant(schema)}, None)"
                return f"{self.code(schema | {'logicalType': None})}\nvalue = {call}"
            case {"type": "enum", "symbols": symbols}:
                pick = f"\nvalue = {self._constant(symbols)}[value]"
                return _LONG + _INDEX.format(len(symbols)) + pick
            case {"type": "fixed", "size": size}:
                return f"\nvalue = {int(size)!r}{_TAKE}"
            case {"type": "record" | "error"}:
                name = self._record(schema)
            case {"type": "array", "items": items}:
                name = self._collection("[]", f"{self.code(items)}\nitems.append(value)", 1)
            case {"type": "map", "values": values}:
                entry = f"{self.code('string')}\nkey = value{self.code(values)}\nitems[key] = value"
                name = self._collection("{}", entry, 2)
            case _:
                return self.code(schema["type"])
        return f"\nvalue, at = {name}(data, at, allowed)"


def reader(schema: Any, named: Mapping[str, Any]) -> Callable[[bytes], Any]:
    """Return a function that reads exactly one value, or raises `ValueError`."""
    compiler = _Compiler(named)
    read_value = compiler.scope[compiler.function(compiler.code(schema))]

    def read(data: bytes) -> Any:
        try:
            value, end = read_value(data, 0, [MAX_VALUES])
        except IndexError, struct.error:
            problem = f"it is cut short after {len(data)} bytes"
        except RecursionError:
            problem = "it is nested too deeply"
        else:
            if end == len(data):
                return value
            problem = f"it ends after {end} of {len(data)} bytes"
            if data[:3] == b"\0\0\0":
                problem += "; if it starts with a schema id, use ConfluentAvro"
        raise ValueError(problem)

    return read
