"""Keys and changes as Debezium writes them, from a capture or from Kafka Connect."""

import contextlib
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Literal

import msgspec
from msgspec import inspect as types

from datastreams.errors import Blocked, Reject
from datastreams.formats import columns
from datastreams.formats.basic import Json, type_name
from datastreams.formats.change import Change, Origin, fields
from datastreams.formats.columns import Jsonb

__all__ = ["Change", "Debezium", "DebeziumKey", "Jsonb", "Origin"]

#: Debezium writes this for a large value that an update left alone, if PostgreSQL withheld it.
UNAVAILABLE = "__debezium_unavailable_value"
_UNAVAILABLE_FORMS = (UNAVAILABLE, [UNAVAILABLE], msgspec.to_builtins(UNAVAILABLE.encode()))
_UNAVAILABLE_TEXT, _UNAVAILABLE_BYTES = UNAVAILABLE.encode(), _UNAVAILABLE_FORMS[2].encode()


class Envelope(Change[dict[str, Any]], frozen=True):
    """A change as it was read, before its rows are given their type."""

    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None
    op: str = ""  # type: ignore[assignment]
    #: From a capture: declared columns that the table has lost (None), or their unfit new types.
    altered: dict[str, str | None] = {}
    #: Kafka Connect's wrapper.
    schema: dict[str, Any] | None = None
    payload: dict[str, Any] | None = None


_encode = msgspec.json.Encoder(decimal_format="number").encode


def _unwrapped(payload: dict[str, Any], schema: dict[str, Any] | None) -> Any:
    try:
        return columns.by_schema(payload, schema) if schema else payload
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise Reject("The record's payload does not match its schema.") from error


class Debezium[R](Json[Change[R]]):
    """Changes whose rows are `row`, with or without Kafka Connect's schema wrapper.

    With no wrapper, nothing says in what unit Connect wrote a time. It is microseconds, except
    for columns with three decimals or fewer: name those in `units`, as in `{"born": "ms"}`.
    """

    skips_tombstones = True

    def __init__(
        self, row: type[R], *, units: Mapping[str, Literal["ms", "us"]] | None = None
    ) -> None:
        holds = Change[row]  # type: ignore[valid-type]
        super().__init__(holds)
        self.decode = self._decode
        self.encode = lambda change: bytes(change.envelope())
        self.name = f"Debezium {type_name(row)}"
        self.row = row
        self.fields = {field.encode_name: field for field in fields(row)}  # type: ignore[arg-type]
        self._units = units or {}
        readers = {name: columns.reader(field.type) for name, field in self.fields.items()}
        self._readers = [(name, read) for name, read in readers.items() if read]
        self._timestamps = [
            name
            for name, field in self.fields.items()
            if any(isinstance(kind, types.DateTimeType) for kind in columns.choices(field.type))
        ]
        exact = any("DecimalType" in repr(field.type) for field in self.fields.values())
        hook = Decimal if exact else None
        self._envelope = msgspec.json.Decoder(Envelope, float_hook=hook).decode
        # In one pass, a default would hide a renamed column and `Jsonb` would take the bare text.
        simple = all(f.required and "jsonb" not in repr(f.type) for f in self.fields.values())
        self._in_one_pass = msgspec.json.Decoder(holds).decode if simple else None

    def _decode(self, data: bytes) -> Change[R]:
        partial = _UNAVAILABLE_TEXT in data or _UNAVAILABLE_BYTES in data
        if self._in_one_pass and not partial and data.startswith(b'{"before"'):
            try:
                change: Change[R] = self._in_one_pass(data)
            except msgspec.ValidationError:
                pass
            else:
                if (change.before if change.op == "d" else change.after) is not None:
                    change.__dict__["wire"] = data
                    return change
        return self._decode_by_column(data, partial)

    def _decode_by_column(self, data: bytes, partial: bool) -> Change[R]:
        read = self._envelope(data)
        typed = read.schema is not None
        if read.payload is not None:
            payload = _unwrapped(read.payload, read.schema)
            read, data = msgspec.convert(payload, Envelope), _encode(payload)
        if read.op == "t":
            raise Blocked(
                f"{read.source.table} was truncated, and the topic has no deletes for its rows. "
                "Empty what the pipeline fills, then move it past this record with `streams reset`."
            )
        if read.op not in ("r", "c", "u", "d"):
            raise Reject("This is not a Debezium change: its op is not one of r, c, u and d.")
        if (read.before if read.op == "d" else read.after) is None:
            raise Reject(f"The change with op {read.op} has no row.")
        for name, value in read.after.items() if partial and read.after else ():
            if value in _UNAVAILABLE_FORMS and (name in self.fields or not self.fields):
                raise Reject(
                    f"PostgreSQL withheld the large column {name}, since the update left it "
                    f"alone. Set REPLICA IDENTITY FULL on {read.source.table} and its partitions."
                )
        after = None if read.after is None else self._row(read.after, read, typed)
        before = None
        if read.before is not None:
            # Without REPLICA IDENTITY FULL, or after a change of schema, it may be only a part.
            with contextlib.suppress(Reject, Blocked):
                before = self._row(read.before, read, typed)
        change = Change(
            before,
            after,
            read.op,  # type: ignore[arg-type]
            read.source,
            read.transaction,
            read.ts_ms,
            read.ts_us,
            read.ts_ns,
        )
        change.__dict__["wire"] = data
        return change

    def _row(self, values: dict[str, Any], read: Envelope, typed: bool) -> R:
        self.prepare(values, read, typed)
        for name, convert in self._readers:
            if (value := values.get(name)) is not None:
                try:
                    values[name] = convert(value)
                except (ValueError, OverflowError) as error:
                    raise Reject(f"The column {name} cannot be read: {error}") from error
        try:
            return msgspec.convert(values, self.row)
        except msgspec.ValidationError as error:
            if read.source.connector and (column := self._misfit(values)):
                raise self.paused(column, column in values, read) from error
            raise Reject(f"The row does not fit {type_name(self.row)}: {error}") from error

    def prepare(self, values: dict[str, Any], read: Envelope, typed: bool) -> None:
        """Adjust a row's values before they are read. `typed` means that a schema came too."""
        for name, unit in () if typed else self._units.items():
            if unit == "ms":
                values[name] = columns.by_schema(values.get(name), {"name": "Timestamp"})
        for name in self._timestamps if read.source.connector and not typed else ():
            value = values.get(name)
            if type(value) is int and 10**11 <= abs(value) < 10**13 and name not in self._units:
                raise Blocked(
                    f"The column {name} holds milliseconds, or microseconds near 1970. Say which "
                    f'with Debezium({type_name(self.row)}, units={{"{name}": "ms"}}), or "us".'
                )

    def _misfit(self, values: dict[str, Any]) -> str | None:
        """Name a column whose fault is the table's, so that every later row would share it."""
        for name, field in self.fields.items():
            if name not in values:
                if field.required:
                    return name
            elif not columns.could_be(values[name], field.type):
                return name
        return None

    def paused(self, column: str, exists: bool, read: Envelope) -> Blocked:
        fault = "has a type that does not fit" if exists else "is missing, and is needed by"
        hint = ""
        if exists and columns.fits(self.fields[column].type, "numeric") and not read.altered:
            hint = " With no schema, Connect must write decimals with decimal.handling.mode=string."
        return Blocked(
            f"The column {column} of {read.source.table} {fault} {type_name(self.row)}. "
            "Deploy a row type that matches the table." + hint
        )


class DebeziumKey[K](Json[K]):
    """The bare value of a key of one column, and a tuple for several.

    `names` are the key's columns, in the tuple's order. Without them the order is the record's.
    """

    def __init__(self, holds: type[K], *names: str) -> None:
        super().__init__(holds)
        self.encode, self.decode = self._encode, self._decode
        self.name = f"Debezium key {type_name(holds)}"
        self.names = names
        info = types.type_info(holds)
        self._readers = [columns.reader(item) for item in getattr(info, "item_types", [info])]
        self._plain = not any(self._readers)

    def _encode(self, key: K) -> bytes:
        values = key if isinstance(key, tuple) else (key,)
        names = self.names or ["id", *(f"id{number}" for number in range(2, len(values) + 1))]
        return msgspec.json.encode(dict(zip(names, map(columns.write, values), strict=True)))

    def _decode(self, data: bytes) -> K:
        key = _decode_key(data)
        if "payload" in key and isinstance(key.get("schema"), dict):
            key = _unwrapped(key["payload"], key["schema"])
        try:
            values = [key[name] for name in self.names or key]
        except KeyError:  # a column was renamed
            values = list(key.values())
        if not self._plain:
            pairs = zip(self._readers, values, strict=True)
            values = [read(value) if read else value for read, value in pairs]
        holds: type[K] = self.holds
        return msgspec.convert(values[0] if len(values) == 1 else tuple(values), holds)


_decode_key = msgspec.json.Decoder(dict[str, Any]).decode
