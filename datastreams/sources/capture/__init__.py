"""Change capture: Debezium's engine in this process, from PostgreSQL tables to topics."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from datastreams import registry
from datastreams.errors import DefinitionError
from datastreams.formats.debezium import Change, DebeziumKey
from datastreams.sources.capture.source import CaptureSource
from datastreams.sources.capture.topic import CapturedRows, CapturedTopic
from datastreams.topics import Topic

if TYPE_CHECKING:
    from django.db.models import Model
    from typing_extensions import TypeForm


def capture[K = Any, R = Any](
    table: type[Model] | str,
    *,
    topic: str,
    row: type[R] | None = None,
    key: TypeForm[K] | None = None,
    database: str | None = None,
    all_columns: bool = False,
    backfill: bool = True,
    key_columns: Sequence[str] = (),
    publication: str = "",
    partitions: int | None = None,
) -> Topic[K, Change[R]]:
    """Publish every change to a table, given as a model or as `"schema.table"`.

    Only the columns of `row`, or else of the model, are published, unless `all_columns`. The key
    is the primary key unless `key_columns` names others, and `key` is its type. `database` is an
    alias in `DATABASES`. With `backfill=False` the rows that exist already are not sent.
    `publication` names one that an administrator has made, which is then never altered.
    """
    from django.db import router

    from datastreams.sources.capture import rows

    key_columns = [key_columns] if isinstance(key_columns, str) else key_columns
    key_type: Any = key or Any
    row_type: Any = row or dict[str, Any]
    if isinstance(table, str):
        if row is None and not all_columns:
            raise DefinitionError(
                f"The capture of {table} needs row=, a Struct with the columns to publish."
            )
        name, defaults = table, {}
    else:
        name = '"{}"'.format(table._meta.db_table.removeprefix('"').removesuffix('"'))
        database = database or router.db_for_write(table)
        row_type, defaults = row or rows.row_type(table), rows.defaults(table)
        by_column = {field.column: field for field in rows.stored_fields(table)}
        key_columns = key_columns or [field.column for field in rows.key_fields(table)]
        if key is None and by_column.keys() >= set(key_columns):
            held = tuple(rows.field_type(by_column[column]) for column in key_columns)
            key_type = held[0] if len(held) == 1 else tuple[held]  # type: ignore[valid-type]
    captured: CapturedTopic[K, R] = CapturedTopic(
        topic,
        key=DebeziumKey(key_type, *key_columns),
        rows=CapturedRows(row_type, defaults),
        table=name,
        database=database or "default",
        key_columns=key_columns,
        all_columns=all_columns,
        backfill=backfill,
        publication=publication,
        partitions=partitions,
    )
    others: list[Topic[Any, Any]] = []
    for source in CaptureSource.declared():
        if source.alias == captured.database:
            registry.sources.remove(source)
            others = source.topics
    CaptureSource(captured.database, [*others, captured])
    return captured
