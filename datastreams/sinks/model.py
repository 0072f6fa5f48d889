"""Keeps a Django model's table equal to a topic: upserts and deletes, in batches."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from django.core.exceptions import FieldDoesNotExist, ValidationError
from django.db import DEFAULT_DB_ALIAS, models, router

from datastreams.errors import Reject
from datastreams.records import Record
from datastreams.sinks.base import DatabaseSink
from datastreams.sinks.model_sql import Column, refuse_rounding, upsert

type Row = Mapping[str, Any]


def _as_row(value: Any) -> Row:
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    raise Reject(f"ModelSink takes a Struct, dataclass or dict, not {type(value).__name__}.")


class ModelSink(DatabaseSink[Any, Any]):
    """Each value is a row: a Struct, dataclass or dict whose fields are named as the model's.

    A row is found by the primary key, or by the unique fields in `key`. A delete, or a value
    without those fields, takes them from the record's key. Columns that the value lacks get their
    default on insert and stay as they are on update. `save()` and its signals do not run.
    """

    def __init__(self, model: type[models.Model], *, key: Sequence[str] = ()) -> None:
        self.model = model
        self._key_names = (key,) if isinstance(key, str) else tuple(key)

    def __str__(self) -> str:
        return f"ModelSink({self.model.__name__})"

    @functools.cached_property
    def _key(self) -> list[Column]:
        return [self._column(name) for name in self._key_names] or list(self.model._meta.pk_fields)

    def _column(self, name: str) -> Column:
        try:
            field = self.model._meta.get_field(name)
        except FieldDoesNotExist:
            field = None
        if not isinstance(field, models.Field) or not field.column:
            raise Reject(f"{self.model.__name__} has no column for the field {name!r}.")
        return field

    def check(self) -> Iterable[str]:
        if router.db_for_write(self.model) != DEFAULT_DB_ALIAS:
            yield f"{self} must write to the default database, where its position is kept."
        if len({column.model for column in self.model._meta.concrete_fields}) > 1:
            yield f"{self} cannot write a model that spans several tables."
        try:
            _ = self._key
        except Reject as error:
            yield str(error)

    def write(self, records: Sequence[Record[Any, Any | None]]) -> None:
        """Each run of deletes, or of rows with the same fields, becomes one statement."""
        run: list[Row] = []
        shape: tuple[str, ...] | None = None
        name, attname = self._key[0].name, self._key[0].attname
        for record in records:
            row = {} if record.value is None else _as_row(record.value)
            if attname not in row and name not in row:
                row = {**self._key_of(record), **row}
            fields = None if record.value is None else tuple(row)
            if fields != shape:
                self._flush(shape, run)
                run, shape = [], fields
            run.append(row)
        self._flush(shape, run)

    def _key_of(self, record: Record[Any, Any]) -> Row:
        names = [column.attname for column in self._key]
        parts = record.key if isinstance(record.key, tuple) else (record.key,)
        if record.key is None or len(parts) != len(names):
            raise Reject(f"Neither the value nor the key gives the row's {', '.join(names)}.")
        return dict(zip(names, parts, strict=True))

    def _flush(self, fields: tuple[str, ...] | None, rows: list[Row]) -> None:
        try:
            if fields is not None:
                self._upsert({self._column(name): [row[name] for row in rows] for name in fields})
            elif rows:
                self._delete(rows)
        except (TypeError, ValueError, ValidationError) as error:
            raise Reject(f"{self.model.__name__} cannot hold the value: {error}") from error

    def _delete(self, keys: list[Row]) -> None:
        if len(self._key) == 1:
            name = self._key[0].attname
            wanted = models.Q(**{f"{name}__in": [key[name] for key in keys]})
        else:
            wanted = models.Q(*[models.Q(**key) for key in keys], _connector=models.Q.OR)
        self.model._base_manager.filter(wanted).delete()

    def _upsert(self, given: dict[Column, list[Any]]) -> None:
        for column, values in given.items():
            refuse_rounding(column, values)
        if any(value is None for column in self._key for value in given.get(column, [None])):
            raise ValueError(f"it needs its {', '.join(column.name for column in self._key)}.")
        # One statement cannot touch a row twice; the later value is the one to keep.
        keys = list(zip(*(given[column] for column in self._key), strict=True))
        last = {key: index for index, key in enumerate(keys)}
        if len(last) < len(keys):
            given = {column: [values[i] for i in last.values()] for column, values in given.items()}
        upsert(self.model, self._key, given)
