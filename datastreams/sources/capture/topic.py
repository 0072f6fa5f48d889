"""The topic of one captured table."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from datastreams.formats import columns
from datastreams.formats.debezium import Change, Debezium, DebeziumKey, Envelope
from datastreams.topics import Topic

#: `source.name` of every change that a capture writes begins with this.
NAME = "datastreams"


class CapturedRows[R](Debezium[R]):
    """Reads a capture's changes, which may be older than the row type that reads them."""

    def __init__(self, row: type[R], defaults: Mapping[str, Any]) -> None:
        super().__init__(row)
        self._defaults = defaults
        self.topic = ""

    def prepare(self, values: dict[str, Any], read: Envelope, typed: bool) -> None:
        if not read.source.name.startswith(NAME):
            super().prepare(values, read, typed)
            return
        for name, field in self.fields.items():
            if name in read.altered:
                now = read.altered[name]
                if field.required if now is None else not columns.fits(field.type, now):
                    raise self.paused(name, now is not None, read)
            if name not in values:
                self._fill(name, field, values)
            elif not columns.could_be(values[name], field.type):
                values[name] = columns.retyped(values[name], field.type)

    def _fill(self, name: str, field: msgspec.inspect.Field, values: dict[str, Any]) -> None:
        """The record was written before the column had this name, or was there at all."""
        others = frozenset(values.keys() - self.fields.keys())
        if former := others and _former_name(self.topic, name, others):
            values[name] = values[former]
        elif field.required and name in self._defaults:
            values[name] = columns.write(self._defaults[name], field.type)
        elif field.required and getattr(field.type, "includes_none", False):
            values[name] = None


@functools.lru_cache(maxsize=1024)
def _former_name(topic: str, column: str, candidates: frozenset[str]) -> str | None:
    from datastreams.sources.capture.operations import column_numbers

    numbers = column_numbers(topic)
    return next((name for name in candidates if numbers.get(name, 0) == numbers.get(column)), None)


class CapturedTopic[K, R](Topic[K, Change[R]]):
    """What `capture()` returns. Its arguments are described there."""

    def __init__(
        self,
        name: str,
        *,
        key: DebeziumKey[K],
        rows: CapturedRows[R],
        table: str,
        database: str,
        key_columns: Sequence[str],
        all_columns: bool,
        backfill: bool,
        publication: str,
        partitions: int | None,
    ) -> None:
        super().__init__(name, key=key, value=rows, partitions=partitions)
        rows.topic = self.name
        self.fields = rows.fields
        #: As SQL would name it, quotes and all.
        self.table = table
        self.database = database
        self.key_columns = tuple(key_columns)
        self.all_columns = all_columns
        self.backfill = backfill
        self.publication = publication
