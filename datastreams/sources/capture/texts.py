"""Reads the columns that Debezium passes on as PostgreSQL's text, into its usual JSON."""

import base64
from collections.abc import Callable
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.postgres import types

from datastreams.formats import columns
from datastreams.formats.debezium import UNAVAILABLE

_PARSED = {
    *("bool", "int2", "int4", "int8", "oid", "float4", "float8", "numeric", "bytea"),
    *("date", "time", "timetz", "timestamp", "timestamptz", "interval"),
}


def _loader(oid: int) -> Callable[[bytes], Any]:
    return Transformer().get_loader(oid, psycopg.pq.Format.TEXT).load


def is_unknown(column_type: str) -> bool:
    """Say whether bytes from such a column are text: Debezium's way with a type it doesn't know."""
    return column_type not in ("bytea", "bit", "varbit")


def reader(column_type: str) -> Callable[[str], Any]:
    if column_type == "bytes":
        return _from_base64
    if column_type.startswith("_"):
        return _array(reader(column_type[1:]))
    if column_type not in _PARSED:
        return str
    load = _loader(types[column_type].oid)

    def read(text: str) -> Any:
        try:
            return columns.write(load(text.encode()))
        except psycopg.DataError, OverflowError:
            return text  # infinity, or a time that Python has no type for

    return read


def _from_base64(text: str) -> str:
    try:
        return base64.b64decode(text).decode()
    except UnicodeDecodeError:  # the column was bytea when this was written
        return text


def _array(item: Callable[[str], Any]) -> Callable[[str], Any]:
    load = _loader(types["text"].array_oid)

    def each(value: Any) -> Any:
        return (
            [*map(each, value)]
            if isinstance(value, list)
            else value
            if value is None
            else item(value)
        )

    return lambda text: each(load(text.encode())) if text.endswith("}") else [UNAVAILABLE]
