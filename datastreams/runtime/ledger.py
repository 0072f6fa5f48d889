"""A stage's positions and parked rows in PostgreSQL. Only the stage's own thread calls it."""

import contextlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

import msgspec
from django.db import connection, transaction
from django.db.models import F, Value
from django.db.models.functions import Coalesce, Length

from datastreams.errors import Unavailable
from datastreams.models import Parked, Position
from datastreams.runtime.partition import Changes, Entry, Partition, RowId, Saved

#: Set when a dead letter has been saved, to wake the announcer.
letter_died = threading.Event()

_ROWS = "(position_id, sequence) IN (SELECT * FROM unnest(%s::bigint[], %s::bigint[]))"


class Fenced(Unavailable):
    """Another owner has taken a partition, or an operator has moved its position."""

    def __init__(self) -> None:
        super().__init__("Its partitions have moved.")


class Ledger:
    def __init__(self, pipeline: str, stage: str) -> None:
        self._stage = {"pipeline": pipeline, "stage": stage}

    @contextlib.contextmanager
    def atomic(self) -> Iterator[None]:
        if connection.in_atomic_block:
            yield
            return
        with transaction.atomic(), connection.cursor() as cursor:
            # A frozen process must not keep its locks, nor another's lock freeze this one.
            cursor.execute(
                "SET LOCAL idle_in_transaction_session_timeout = '15s';"
                "SET LOCAL lock_timeout = '4s'; SET CONSTRAINTS ALL IMMEDIATE"
            )
            yield

    def savepoint(self) -> contextlib.AbstractContextManager[None]:
        return transaction.atomic()

    def exists(self) -> bool:
        return Position.objects.filter(**self._stage).exists()

    def begin_at(self, topic: str, topic_id: str, offsets: Mapping[int, int]) -> None:
        """Make the positions that are missing."""
        rows = [
            Position(**self._stage, topic=topic, topic_id=topic_id, partition=n, next_offset=offset)
            for n, offset in sorted(offsets.items())
        ]
        Position.objects.bulk_create(rows, ignore_conflicts=True)

    def claim(self, topic: str, topic_id: str, earliest: Mapping[int, int]) -> list[Partition]:
        """Become the owner of the partitions in `earliest`, which has their first offsets."""
        with self.atomic():
            self.begin_at(topic, topic_id, earliest)
            owned = Position.objects.filter(**self._stage, partition__in=earliest)
            positions = list(owned.order_by("partition").select_for_update(no_key=True))
            for position in positions:
                position.epoch += 1
                if position.topic_id != topic_id:
                    position.topic_id = topic_id
                    position.generation += 1
                    position.next_offset = earliest[position.partition]
                    position.unfinished = []
                position.save()
        return [Partition(position) for position in positions]

    def entries(self, partition: Partition) -> Iterator[tuple[int, Entry]]:
        """Yield a partition's rows by sequence."""
        rows = Parked.objects.filter(position=partition.position).order_by("sequence")
        size = Coalesce(Length("value"), Value(0)) + Coalesce(Length("key"), Value(0))
        for sequence, lane, holds, length, state in rows.values_list(
            "sequence", "lane", "holds", size, "state"
        ).iterator(5000):
            lane = None if lane is None else bytes(lane)
            yield sequence, Entry(lane, holds, length, stuck=state != Parked.State.HELD)

    def due(self, partitions: Sequence[Partition], now: datetime) -> list[tuple[int, int, str]]:
        """Return the partition, sequence and state of each row that waits for its owner."""
        rows = Parked.objects.filter(position__in=[p.position for p in partitions], due_at__lte=now)
        return list(rows.order_by("sequence").values_list("partition", "sequence", "state"))

    def load(self, partition: Partition, sequences: Sequence[int]) -> list[Parked]:
        rows = Parked.objects.filter(position=partition.position, sequence__in=sequences)
        return list(rows.defer("traceback").order_by("sequence"))

    def check(self, partitions: Sequence[Partition]) -> None:
        """Raise `Fenced` unless these partitions are still ours."""
        ours = {each.position.pk: each.position.epoch for each in partitions}
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT id, epoch FROM datastreams_position WHERE id = ANY(%s)", [list(ours)]
            )
            if dict(cursor.fetchall()) != ours:
                raise Fenced

    def save(self, progress: Sequence[Saved], changes: Changes, now: datetime) -> None:
        """All or nothing, and safe to repeat if the outcome is unknown. Raises `Fenced`."""
        rows = [
            (position.pk, position.epoch, offset, msgspec.json.encode(unfinished).decode())
            for position, offset, unfinished in progress
        ]
        with self.atomic(), connection.cursor() as cursor:
            cursor.execute(
                "UPDATE datastreams_position p SET next_offset = next, unfinished = rest::jsonb "
                "FROM unnest(%s::bigint[], %s::bigint[], %s::bigint[], %s::text[]) "
                "n(id, epoch, next, rest) WHERE (p.id, p.epoch) = (n.id, n.epoch)",
                [list(column) for column in zip(*rows, strict=True)],
            )
            if cursor.rowcount != len(rows):
                raise Fenced
            if changes:
                self._apply(changes, [each.position for each in progress], now)

    def _apply(self, changes: Changes, positions: Sequence[Position], now: datetime) -> None:
        Parked.objects.bulk_create(changes.added, ignore_conflicts=True, batch_size=1000)
        fields = ("state", "due_at", "attempts", "step", "cause", "error", "traceback", "failed_at")
        with connection.cursor() as cursor:
            cursor.executemany(
                f"UPDATE datastreams_parked SET {', '.join(f'{name} = %s' for name in fields)} "
                "WHERE id = %s AND state <> 'discarded'",
                [[getattr(row, name) for name in (*fields, "id")] for row in changes.failed],
            )
        self._on_rows("DELETE FROM datastreams_parked WHERE", changes.removed)
        self._on_rows("UPDATE datastreams_parked SET overtaken = true WHERE", changes.overtaken)
        self._on_rows(
            "UPDATE datastreams_parked SET revival = 1 WHERE revival = 0 AND", changes.owed
        )
        if changes.revive:
            owed = Parked.objects.filter(position__in=positions, revival=Parked.Revival.OWED)
            owed.filter(state__in=["dead", "retrying"]).update(
                state="retrying", attempts=0, due_at=now, revival=F("revival") + 1
            )
        if any(row.state == Parked.State.DEAD for row in changes.added + changes.failed):
            transaction.on_commit(letter_died.set)

    def _on_rows(self, statement: str, rows: Sequence[RowId]) -> None:
        if rows:
            with connection.cursor() as cursor:
                cursor.execute(f"{statement} {_ROWS}", [list(c) for c in zip(*rows, strict=True)])
