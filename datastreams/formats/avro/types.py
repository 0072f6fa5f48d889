"""How Avro's types and Python's correspond."""

import datetime
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, NotRequired, TypedDict
from uuid import UUID

from msgspec import inspect

_PLAIN: dict[str, Any] = {
    "null": None,
    "boolean": bool,
    **dict.fromkeys(("int", "long"), int),
    **dict.fromkeys(("float", "double"), float),
    **dict.fromkeys(("bytes", "fixed"), bytes),
    **dict.fromkeys(("string", "enum"), str),
}
#: A logical type that is not here counts as its plain type, as the specification says.
_LOGICAL: dict[str, Any] = {
    **dict.fromkeys(("bytes decimal", "fixed decimal"), Decimal),
    **dict.fromkeys(("string uuid", "fixed uuid"), UUID),
    **dict.fromkeys(("int time-millis", "long time-micros"), datetime.time),
    **dict.fromkeys(("long timestamp-millis", "long timestamp-micros"), datetime.datetime),
    "long local-timestamp-millis": datetime.datetime,
    "long local-timestamp-micros": datetime.datetime,
    "int date": datetime.date,
    "fixed duration": datetime.timedelta,
}
_RECORDS = (inspect.StructType, inspect.DataclassType, inspect.TypedDictType)
_SEQUENCES = (inspect.ListType, inspect.VarTupleType)

type Named = Mapping[str, Any]


def _spelt_out(schema: Any, named: Named) -> dict[str, Any]:
    if isinstance(schema, list):
        return {"type": "union", "branches": schema}
    found: dict[str, Any] = named.get(schema, {"type": schema}) if type(schema) is str else schema
    return found | {"type": "record"} if found["type"] == "error" else found


def _scalar(schema: Mapping[str, Any]) -> Any:
    logical = _LOGICAL.get(f"{schema['type']} {schema.get('logicalType')}")
    return logical or _PLAIN.get(schema["type"], Any)


def python_type(schema: Any, named: Named, within: tuple[str, ...] = ()) -> Any:
    """Return the type of what fastavro reads, with `Any` where msgspec could not tell."""
    match schema := _spelt_out(schema, named):
        case {"type": "union", "branches": ["null", other] | [other, "null"]}:
            return python_type(other, named, within) | None
        case {"type": "array", "items": items}:
            return list[python_type(items, named, within)]  # type: ignore[misc]
        case {"type": "map", "values": values}:
            return dict[str, python_type(values, named, within)]  # type: ignore[misc]
        case {"type": "record", "name": name, "fields": fields} if name not in within:
            types = {f["name"]: python_type(f["type"], named, (*within, name)) for f in fields}
            optional = {f["name"]: NotRequired[types[f["name"]]] for f in fields if "default" in f}
            return TypedDict(name, types | optional)  # type: ignore[operator]
    return _scalar(schema)


def mismatches(
    schema: Any, held: inspect.Type, named: Named, path: str, seen: set[tuple[str, type]]
) -> Iterator[str]:
    """Yield a sentence for each place where `held` cannot hold what the schema allows."""

    def within(part: Any, inner: inspect.Type, where: str = path) -> Iterator[str]:
        return mismatches(part, inner, named, where, seen)

    schema = _spelt_out(schema, named)
    match schema, held:
        case _, inspect.AnyType():
            pass
        case _, inspect.Metadata():
            yield from within(schema, held.type)
        case {"type": "union", "branches": branches}, _:
            for branch in branches:
                yield from within(branch, held)
        case _, inspect.UnionType():
            found = [list(within(schema, option)) for option in held.types]
            yield from found[0] if all(found) else ()
        case {"type": "array", "items": items}, _ if isinstance(held, _SEQUENCES):
            yield from within(items, held.item_type, f"{path}[]")
        case {"type": "map", "values": values}, inspect.DictType():
            yield from within(values, held.value_type, f"{path}[]")
        case {"type": "record", "fields": fields}, inspect.DictType():
            for field in fields:
                yield from within(field["type"], held.value_type, f"{path}.{field['name']}")
        case {"type": "record", "name": name, "fields": fields}, _ if isinstance(held, _RECORDS):
            if (name, held.cls) in seen:
                return
            seen.add((name, held.cls))
            types = {field["name"]: field["type"] for field in fields}
            for each in held.fields:
                if each.encode_name in types:
                    yield from within(types[each.encode_name], each.type, f"{path}.{each.name}")
                else:
                    yield f"{path}.{each.name} is not in the schema, which has {', '.join(types)}."
        case {"type": "enum", "symbols": symbols}, inspect.EnumType() | inspect.LiteralType():
            known = held.values if hasattr(held, "values") else [each.value for each in held.cls]
            if missing := [symbol for symbol in symbols if symbol not in known]:
                yield f"{path} lacks {', '.join(missing)}, which the schema allows."
        case {"type": "string"}, inspect.EnumType() | inspect.LiteralType():
            pass
        case {"type": "null"}, _ if not isinstance(held, inspect.NoneType):
            yield f"{path} may be null in the schema, so its type needs | None."
        case {"type": kind}, _ if type(held) is not type(inspect.type_info(_scalar(schema))):
            needs = {"array": "list", "map": "dict", "record": "a Struct, dataclass or dict"}
            wanted = needs.get(kind) or _scalar(schema).__name__
            kind = schema.get("logicalType", kind)
            yield f"{path} is {kind} in the schema, so it needs {wanted}."
