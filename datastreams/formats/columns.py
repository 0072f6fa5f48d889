"""Column values as Debezium writes them in JSON, to and from the types of a row's fields."""

import base64
import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Any

import msgspec
from msgspec import inspect as types

#: The type for a field that holds whatever a json or jsonb column does.
Jsonb = Annotated[Any, msgspec.Meta(extra={"jsonb": True})]

type Reader = Callable[[Any], Any]

EPOCH = datetime.fromisoformat("1970-01-01")
MICROSECOND = timedelta(microseconds=1)
#: Past PostgreSQL's last date.
INFINITE_DAYS = 2_145_100_000
_DEBEZIUM_LATEST_DAY = -2_147_472_692  # negative, oddly; the earliest is the day after
DOCUMENTS = (types.DictType, types.StructType, types.TypedDictType, types.DataclassType)
ARRAYS = (types.CollectionType, types.TupleType)
_SPECIAL = {"NAN": "NaN", "POSITIVE_INFINITY": "Infinity", "NEGATIVE_INFINITY": "-Infinity"}
_INTERVAL = re.compile(
    r"P(-?\d+)Y(-?\d+)M(-?\d+)DT(-?\d+)H(-?\d+)M"
    r"(-?\d{1,20}(?:\.\d{1,20})?(?:E-?\d{1,2})?)S"  # bounded, since it is rounded to an integer
)


def is_json(info: types.Type) -> bool:
    return isinstance(info, types.Metadata) and "jsonb" in (info.extra or {})


def choices(info: types.Type) -> list[types.Type]:
    """Return what a type can be, other than None."""
    if isinstance(info, types.Metadata) and not is_json(info):
        return choices(info.type)
    if isinstance(info, types.UnionType):
        return [choice for member in info.types for choice in choices(member)]
    return [] if isinstance(info, types.NoneType) else [info]


def _datetime(value: Any) -> Any:
    """Python has no infinite times, so its earliest and latest stand for them."""
    if value in ("infinity", "-infinity"):
        return (datetime.max if value == "infinity" else datetime.min).replace(tzinfo=UTC)  # noqa: DTZ901
    if type(value) is not int:
        return value
    if abs(value) > 9 * 10**18:
        return datetime.max if value > 0 else datetime.min  # noqa: DTZ901
    return EPOCH + value * MICROSECOND


def _date(value: Any) -> Any:
    if value in ("infinity", "-infinity"):
        return date.max if value == "infinity" else date.min
    if type(value) is not int:
        return value
    if INFINITE_DAYS <= abs(value) <= 2**31:
        return date.max if value > 0 or value == _DEBEZIUM_LATEST_DAY else date.min
    return EPOCH.date() + timedelta(value)


def _time(value: Any) -> Any:
    if isinstance(value, str):
        return time.fromisoformat(value)
    if type(value) is not int:
        return value
    moment = EPOCH + value * MICROSECOND
    if moment.date() != EPOCH.date():
        raise ValueError("Python has no time of 24:00")
    return moment.time()


def _timedelta(value: Any) -> Any:
    if type(value) is int:
        return value * MICROSECOND
    if not (found := isinstance(value, str) and _INTERVAL.fullmatch(value)):
        return value
    years, months, days, hours, minutes = map(int, found.groups()[:5])
    return timedelta(  # with the year and month of psycopg
        days=365 * years + 30 * months + days,
        hours=hours,
        minutes=minutes,
        microseconds=round(Decimal(found[6]) * 10**6),
    )


def _decimal(value: Any) -> Any:
    return _SPECIAL.get(value, value) if isinstance(value, str) else value


def _float(value: Any) -> Any:
    return float(_decimal(value)) if isinstance(value, str | Decimal) else value


def _document(value: Any) -> Any:
    return msgspec.json.decode(value) if isinstance(value, str) else value


_READERS: dict[type[types.Type], Reader] = {
    types.DateTimeType: _datetime,
    types.DateType: _date,
    types.TimeType: _time,
    types.TimeDeltaType: _timedelta,
    types.DecimalType: _decimal,
    types.FloatType: _float,
    types.Metadata: _document,
    **dict.fromkeys(DOCUMENTS, _document),
}


def reader(info: types.Type) -> Reader | None:
    """Return what makes a value ready for `msgspec.convert`, or None if it always is."""
    for choice in choices(info):
        if found := _READERS.get(type(choice)):
            return found
        if isinstance(choice, ARRAYS):
            return _array(reader(getattr(choice, "item_type", types.AnyType())))
    return None


def _array(item: Reader | None) -> Reader:
    def read(value: Any) -> Any:
        if item is None or not isinstance(value, list):
            return _document(value)
        return [each if each is None else item(each) for each in value]

    return read


def write(value: Any, info: types.Type | None = None) -> Any:
    """Return a value as Debezium would write it, ready for msgspec's JSON encoder."""
    kinds = choices(info) if info else []
    if value is not None and any(is_json(kind) or isinstance(kind, DOCUMENTS) for kind in kinds):
        return msgspec.json.encode(value).decode()
    match value:
        case list() | tuple() | set() | frozenset():
            item = getattr(kinds[0], "item_type", None) if kinds else None
            return [write(each, item) for each in value]
        case datetime():
            return value.astimezone(UTC) if value.tzinfo else (value - EPOCH) // MICROSECOND
        case date():
            return (value - EPOCH.date()).days
        case time(tzinfo=None):
            return write(datetime.combine(EPOCH, value))
        case time():
            return value.isoformat()
        case timedelta():
            return f"P0Y0M{value.days}DT0H0M{value.seconds}.{value.microseconds:06}S"
        case Decimal() if not value.is_finite():
            return next(name for name, text in _SPECIAL.items() if text == str(value))
        case float() if not math.isfinite(value):
            return str(Decimal(value))
    return value


def _exact(encoded: str, scale: int) -> str:
    return str(Decimal(f"{int.from_bytes(base64.b64decode(encoded), signed=True)}E{-scale}"))


def by_schema(value: Any, schema: dict[str, Any]) -> Any:
    """Settle what only Kafka Connect's schema can tell: a decimal's scale and a time's unit."""
    if value is None:
        return None
    name = (schema.get("name") or "").removeprefix("org.apache.kafka.connect.data.")
    match name.removeprefix("io.debezium.time."):
        case "Decimal" if isinstance(value, str):
            return _exact(value, int(schema["parameters"]["scale"]))
        case "io.debezium.data.VariableScaleDecimal":
            return _exact(value["value"], value["scale"])
        case "Timestamp" | "Time":
            return value if abs(value) > 9 * 10**18 else value * 1000
        case "NanoTimestamp" | "NanoTime":
            return value if abs(value) > 9 * 10**18 else value // 1000
        case "IsoTimestamp" | "IsoDate" | "IsoTime":
            return value.removesuffix("Z")
    if schema["type"] == "array":
        return [by_schema(each, schema["items"]) for each in value]
    if schema["type"] == "struct":
        fields = {field["field"]: field for field in schema["fields"]}
        return {name: by_schema(each, fields[name]) for name, each in value.items()}
    return value


_NUMBERS = {"int2", "int4", "int8", "oid"}
_FRACTIONS = _NUMBERS | {"float4", "float8", "numeric", "money"}
_HOLDS: dict[type[types.Type], set[str]] = {
    types.IntType: _NUMBERS,
    types.FloatType: _FRACTIONS,
    types.DecimalType: _FRACTIONS,
    types.BoolType: {"bool"},
    types.BytesType: {"bytea"},
    types.DateTimeType: {"timestamp", "timestamptz"},
    types.DateType: {"date"},
    types.TimeType: {"time", "timetz"},
    types.TimeDeltaType: {"interval"},
}


def fits(info: types.Type, column_type: str) -> bool:
    """Say whether a field can hold a type, named as in `pg_type`: `_int4` is an array."""
    document, array = column_type in ("json", "jsonb", "hstore"), column_type.startswith("_")

    def holds(choice: types.Type) -> bool:
        if isinstance(choice, ARRAYS):
            item = getattr(choice, "item_type", types.AnyType())
            nested = any(isinstance(inner, ARRAYS) for inner in choices(item))
            return document or (array and fits(item, column_type if nested else column_type[1:]))
        if is_json(choice) or isinstance(choice, DOCUMENTS):
            return document
        if type(choice) in _HOLDS:
            return column_type in _HOLDS[type(choice)]
        if isinstance(choice, types.StrType | types.UUIDType):
            return not array and not any(column_type in held for held in _HOLDS.values())
        return True

    return any(map(holds, choices(info)))


def could_be(value: Any, info: types.Type) -> bool:
    """Say whether a value that was read comes from the kind of column that a field is for."""
    if isinstance(value, str) and any(isinstance(k, types.DecimalType) for k in choices(info)):
        return bool(re.fullmatch(r"-?(Infinity|NaN|[\d.]+(E[-+]?\d+)?)", value))
    kinds: dict[type, tuple[str, ...]] = {
        bool: ("bool",),
        int: ("int8",),
        str: ("text", "bytea", "timestamptz", "timetz"),
    }
    return type(value) not in kinds or any(fits(info, kind) for kind in kinds[type(value)])


def retyped(value: Any, info: types.Type) -> Any:
    """Cast a value from before its column changed type, between text and numbers."""
    if fits(info, "text") and isinstance(value, int):
        return str(value).lower()
    if fits(info, "int8") and isinstance(value, str) and re.fullmatch(r"-?\d+(\.0*)?", value):
        return int(Decimal(value))
    return value
