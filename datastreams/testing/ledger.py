"""A stage's positions and parked rows, in memory."""

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from datastreams.models import Parked, Position
from datastreams.runtime.ledger import Ledger
from datastreams.runtime.partition import Changes, Entry, Partition, RowId, Saved


class MemoryLedger(Ledger):
    def __init__(self, pipeline: str, stage: str, *, database: bool) -> None:
        super().__init__(pipeline, stage)
        self._database = database
        self._positions: dict[int, Position] = {}
        self.rows: dict[RowId, Parked] = {}
        self.changes = 0

    @contextlib.contextmanager
    def atomic(self) -> Iterator[None]:
        with super().atomic() if self._database else contextlib.nullcontext():
            yield

    def claim(self, topic: str, topic_id: str, earliest: Mapping[int, int]) -> list[Partition]:
        for number, offset in earliest.items():
            place = {"topic": topic, "topic_id": topic_id, "next_offset": offset}
            fresh = Position(pk=number, partition=number, **self._stage, **place)
            self._positions.setdefault(number, fresh)
        return [Partition(self._positions[number]) for number in earliest]

    def entries(self, partition: Partition) -> Iterator[tuple[int, Entry]]:
        for (number, sequence), row in sorted(self.rows.items()):
            if number == partition.number:
                lane = None if row.lane is None else bytes(row.lane)
                yield sequence, Entry(lane, row.holds, 0, stuck=row.state != Parked.State.HELD)

    def due(self, partitions: Sequence[Partition], now: datetime) -> list[tuple[int, int, str]]:
        rows = sorted(self.rows.items())
        return [(*place, row.state) for place, row in rows if row.due_at and row.due_at <= now]

    def load(self, partition: Partition, sequences: Sequence[int]) -> list[Parked]:
        return [copy.copy(self.rows[partition.number, sequence]) for sequence in sequences]

    def check(self, partitions: Sequence[Partition]) -> None:
        """There is no other owner."""

    def save(self, progress: Sequence[Saved], changes: Changes, now: datetime) -> None:
        self.changes += bool(changes)
        for position, offset, unfinished in progress:
            position.next_offset, position.unfinished = offset, unfinished
        for row in changes.added + changes.failed:
            self.rows[row.position_id, row.sequence] = row
        for place in changes.overtaken:
            self.rows[place].overtaken = True
        for place in changes.owed:
            self.rows[place].revival = self.rows[place].revival or Parked.Revival.OWED
        for place in changes.removed:
            del self.rows[place]
        for row in self.rows.values() if changes.revive else ():
            if row.revival == Parked.Revival.OWED and row.state in ("dead", "retrying"):
                row.state, row.attempts, row.due_at = Parked.State.RETRYING, 0, now
                row.revival = Parked.Revival.USED
