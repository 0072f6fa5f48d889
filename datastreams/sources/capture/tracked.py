"""One captured table while it runs: its declaration, the catalog's word, and our memory of it."""

import secrets
from typing import Any

from django.db import close_old_connections

from datastreams.errors import Blocked
from datastreams.models.capture import CapturedTable
from datastreams.sources.capture import catalog
from datastreams.sources.capture.database import Database
from datastreams.sources.capture.topic import CapturedTopic


def new_backfill() -> str:
    return secrets.token_hex(8)


class Tracked:
    def __init__(self, database: Database, topic: CapturedTopic[Any, Any]) -> None:
        self.topic = topic
        self._database = database
        self.table = self._find()
        self.memory, _ = CapturedTable.objects.get_or_create(
            topic=topic.name,
            defaults={
                "slot": database.name,
                "topic_id": topic.ensure().id,
                "oid": self.table.oid,
                "key": list(topic.key_columns or self.table.primary_key),
                "backfill": new_backfill() if topic.backfill else "",
            },
        )
        self.remember(slot=database.name, oid=self.table.oid, gap="")
        self._note_columns()

    def _find(self) -> catalog.Table:
        if table := catalog.find(self._database, self.topic.table):
            return table
        raise Blocked(f"There is no table {self.topic.table}.")

    def refresh(self) -> None:
        """Read the catalog again, after what may have been a change of schema."""
        self.table = self._find()
        self._note_columns()

    def _note_columns(self) -> None:
        numbers = {name: column.number for name, column in self.table.columns.items()}
        self.remember(columns=self.memory.columns | numbers)

    def remember(self, **values: Any) -> None:
        if any(getattr(self.memory, name) != value for name, value in values.items()):
            CapturedTable.objects.filter(topic=self.topic.name).update(**values)
            self.memory.__dict__.update(values)
            close_old_connections()

    def names(self, column: str) -> list[str]:
        """Return every name that a column has had, this one first."""
        numbers = self.memory.columns
        same = (name for name in numbers if numbers[name] == numbers.get(column))
        return list(dict.fromkeys([column, *same]))

    def publishes(self, column: str) -> bool:
        """A declared column is still published after a rename, or its values would be lost."""
        declared = {*self.topic.fields, *self.memory.key}
        return self.topic.all_columns or not declared.isdisjoint(self.names(column))

    def backfilled(self) -> None:
        """Note that the backfill is complete, unless another was asked for meanwhile."""
        rows = CapturedTable.objects.filter(topic=self.topic.name, backfill=self.memory.backfill)
        rows.update(backfill="", confirmed=False)
        self.memory.backfill = ""
        close_old_connections()
