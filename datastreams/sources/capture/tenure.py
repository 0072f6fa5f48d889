"""One process's turn at capturing a database: its lock, and what must be in place to begin."""

import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from django.db import close_old_connections

from datastreams.errors import Blocked, Unavailable
from datastreams.models.capture import CapturedTable
from datastreams.sources.capture import gaps, needs
from datastreams.sources.capture.database import Database
from datastreams.sources.capture.source import CaptureSource
from datastreams.sources.capture.tracked import Tracked
from datastreams.workers import State

#: Seconds between looks at the slot.
TICK = 2
#: Seconds for which readiness waits on a step, before the capture reports why it cannot begin.
PATIENCE = 10


class Stopping(Exception):
    """Unwinds a step that is waiting, since the process is stopping."""


class Tenure:
    def __init__(self, source: CaptureSource, database: Database, stop: threading.Event) -> None:
        self.source, self.database, self.stop = source, database, stop
        self.publication = source.publication or database.name
        self._next_tick = 0.0

    def take_lock(self) -> None:
        self.measure()  # the retained WAL matters most while Kafka is down
        topics = [topic.name for topic in self.source.captured]
        for topic in self.source.captured:
            topic.ensure()
        # In a rolling deploy the owner is older code, which will never begin a new table.
        patience = time.monotonic() + PATIENCE
        while not self.database.lock():
            self.source.figures = {"slot": self.database.name}
            self.source.report(State.STANDBY)
            if not self.source.ready.is_set():
                begun = CapturedTable.objects.filter(topic__in=topics, backfill="").count()
                close_old_connections()
                if begun == len(topics) or time.monotonic() > patience:
                    self.source.ready.set()
            if self.stop.wait(0.5):
                raise Stopping

    def tick(self) -> None:
        """Call this often during any long step. Raises if it should not go on."""
        if self.stop.is_set():
            raise Stopping
        if time.monotonic() >= self._next_tick:
            self.measure()

    def measure(self) -> None:
        """Refresh the figures, which also keeps the lock, and raises if that has been lost."""
        self._next_tick = time.monotonic() + TICK
        slots = {slot.name: slot for slot in self.database.slots()}
        ours = slots.pop(self.database.name, None)
        self.source.figures.update(
            slot=self.database.name,
            slot_lag_bytes=ours.lag_bytes if ours else 0,
            retained_wal_bytes=ours.retained_bytes if ours else 0,
            unused_slots=[name for name, slot in slots.items() if not slot.reader],
        )

    def waiting_for_kafka(self, seconds: float) -> None:
        self.tick()
        if seconds > PATIENCE:
            self.source.report(State.WAITING, "Kafka does not answer.")
            self.source.ready.set()

    def patiently[T](self, reason: str, call: Callable[[], T]) -> T:
        """Run a statement that may take very long, without holding up readiness or a stop."""
        with ThreadPoolExecutor(1) as pool:
            result, began = pool.submit(call), time.monotonic()
            while wait([result], 0.2).not_done:
                if self.stop.is_set():
                    self.database.connection.cancel_safe(timeout=2)
                elif time.monotonic() > began + PATIENCE:
                    self.source.report(State.WAITING, reason)
                    self.source.ready.set()
        if self.stop.is_set():
            raise Stopping
        return result.result()

    def prepare(self) -> list[Tracked]:
        """Change nothing unless all that is needed is there, or within our rights."""
        database, source = self.database, self.source
        self.measure()
        gaps.refuse(gaps.find(database, source))
        found = needs.needs(database, source)
        if missing := [need.text for need in found if need.kind == "missing"]:
            raise Blocked(f"{' '.join(missing)} For the SQL, run: manage.py streams check")
        # The changes of a table that is no longer declared are skipped from now on.
        declared = [topic.name for topic in source.captured]
        CapturedTable.objects.filter(slot=database.name).exclude(topic__in=declared).delete()
        slot = database.slot()
        # A slot cannot read past the time when its publication did not exist.
        published = database.one(
            "SELECT FROM pg_publication WHERE pubname = %s", [self.publication]
        )
        if slot and (slot.lost or published is None):
            database.drop_slot()
        for need in found:
            if need.kind == "own":
                database.execute(need.sql)
        database.free_slot()
        if not database.slot():
            self.patiently("The slot waits for open transactions to end.", database.create_slot)
        tables = [Tracked(database, topic) for topic in source.captured]
        close_old_connections()
        self._unpublish_others(tables)
        return tables

    def _unpublish_others(self, tables: list[Tracked]) -> None:
        others = self.database.execute(
            "SELECT prrelid::regclass::text FROM pg_publication_rel JOIN pg_publication p"
            " ON p.oid = prpubid AND pubname = %s AND pg_has_role(pubowner, 'USAGE')"
            " WHERE prrelid::bigint <> ALL(%s::bigint[])",
            [self.database.name, [each.table.oid for each in tables]],
        )
        for (table,) in others.fetchall():
            with contextlib.suppress(Unavailable):  # if it is locked, the next start will do
                self.database.execute(f"ALTER PUBLICATION {self.database.name} DROP TABLE {table}")
