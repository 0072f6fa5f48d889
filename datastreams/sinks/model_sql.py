"""Writes columns of values to a model's table."""

from collections.abc import Sequence
from decimal import Decimal
from types import NoneType
from typing import Any
from uuid import UUID

import msgspec
from django.db import DEFAULT_DB_ALIAS, connections, models

type Column = models.Field[Any, Any]

#: Fields whose values of this type psycopg already writes exactly as Django would.
_PLAIN: dict[type, type] = {
    models.AutoField: int,
    models.BigAutoField: int,
    models.BigIntegerField: int,
    models.BooleanField: bool,
    models.CharField: str,
    models.IntegerField: int,
    models.PositiveIntegerField: int,
    models.TextField: str,
    models.UUIDField: UUID,
}


def refuse_rounding(column: Column, values: Sequence[Any]) -> None:
    """Django and PostgreSQL would both round silently."""
    if isinstance(column, models.IntegerField):
        places, wanted = 0, "a whole number"
    elif isinstance(column, models.DecimalField) and column.decimal_places is not None:
        places, wanted = column.decimal_places, f"at most {column.decimal_places} decimal places"
    else:
        return
    for value in () if set(map(type, values)) == {int} else values:
        if isinstance(value, Decimal | float):
            _, digits, exponent = Decimal(str(value)).as_tuple()
            if (
                isinstance(exponent, int)
                and exponent < -places
                and any(digits[exponent + places :])
            ):
                raise ValueError(f"Field '{column.name}' takes {wanted}, not {value}.")


def upsert(
    model: type[models.Model], key: Sequence[Column], given: dict[Column, list[Any]]
) -> None:
    """Insert the rows, or update the given columns of those that exist."""
    columns = model._meta.concrete_fields
    stamped = [column for column in columns if getattr(column, "auto_now", False)]
    changed = [column for column in dict.fromkeys([*given, *stamped]) if column not in key]
    complete = all(column in given or column.generated for column in columns)
    if complete and not stamped and not any(_type(column).endswith("]") for column in given):
        _upsert_arrays(model, key, given, changed)
        return
    names = [column.attname for column in given]
    rows = zip(*given.values(), strict=True)
    model._base_manager.bulk_create(
        [model(**dict(zip(names, row, strict=True))) for row in rows],
        ignore_conflicts=not changed,
        update_conflicts=bool(changed),
        unique_fields=[column.name for column in key] if changed else None,
        update_fields=[column.name for column in changed] or None,
    )


def _type(column: Column) -> str:
    """Without its length: a cast to varchar(n) would cut text short instead of refusing it."""
    head, _, tail = str(column.cast_db_type(connections[DEFAULT_DB_ALIAS])).partition("(")
    return head + tail.partition(")")[2]


def _upsert_arrays(
    model: type[models.Model],
    key: Sequence[Column],
    given: dict[Column, list[Any]],
    changed: Sequence[Column],
) -> None:
    """With every column given there are no defaults to fill in, so no instances are needed."""
    database = connections[DEFAULT_DB_ALIAS]
    name = {column: database.ops.quote_name(str(column.column)) for column in given}
    updates = ", ".join(f"{name[column]} = excluded.{name[column]}" for column in changed)
    statement = (
        f"INSERT INTO {database.ops.quote_name(model._meta.db_table)} ({', '.join(name.values())}) "
        f"SELECT * FROM unnest({', '.join(f'%s::{_type(column)}[]' for column in given)}) "
        f"ON CONFLICT ({', '.join(name[column] for column in key)}) "
        + (f"DO UPDATE SET {updates}" if changed else "DO NOTHING")
    )
    with database.cursor() as cursor:
        cursor.execute(statement, [_array(column, values) for column, values in given.items()])


def _array(column: Column, values: list[Any]) -> str | list[Any]:
    if set(map(type, values)) <= {_PLAIN.get(type(column), NoneType), NoneType}:
        # With no escapes in it, JSON is also PostgreSQL's array text, and far quicker to write.
        text = msgspec.json.encode(values).decode()
        return values if "\\" in text else f"{{{text[1:-1]}}}"
    database = connections[DEFAULT_DB_ALIAS]
    return [column.get_db_prep_save(value, database) for value in values]
