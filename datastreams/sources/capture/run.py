"""One tenure of a capture: take the lock, prepare the database, backfill, stream.

Any failure ends it. The next one starts from the slot, which is the one way to recover.
"""

import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import psycopg
from django.db import close_old_connections

from datastreams.errors import Blocked, Unavailable
from datastreams.models.capture import CapturedTable
from datastreams.sources.capture import catalog, gaps, needs, options
from datastreams.sources.capture.database import Database
from datastreams.sources.capture.engine import Batch, Engine
from datastreams.sources.capture.relay import Relay
from datastreams.sources.capture.source import CaptureSource
from datastreams.sources.capture.sweep import Sweep
from datastreams.sources.capture.tracked import Tracked
from datastreams.sources.capture.writer import Writer
from datastreams.workers import State

#: Seconds between looks at the slot, and between looks at the catalog.
TICK, AUDIT = 2, 6
#: Seconds for which readiness waits on a step, before the capture reports why it cannot begin.
PATIENCE = 10


class _Stopping(Exception):
    pass


def run(source: CaptureSource, stop: threading.Event) -> None:
    try:
        with contextlib.suppress(_Stopping), Database(source.alias) as database:
            Tenure(source, database, stop).run()
    except psycopg.OperationalError as error:
        raise Unavailable(f"The database is unavailable: {str(error).splitlines()[0]}") from error
    finally:
        source.figures = {k: v for k, v in source.figures.items() if k != "backfill"}
        close_old_connections()


class Tenure:
    def __init__(self, source: CaptureSource, database: Database, stop: threading.Event) -> None:
        self.source, self.database, self.stop = source, database, stop
        self.publication = source.publication or database.name
        self._next_tick = 0.0

    def run(self) -> None:
        self._take_lock()
        self._tick()
        tables = self._prepare()
        with Writer(self.database.name, self._waiting_for_kafka) as writer:
            while True:
                if due := [each for each in tables if each.memory.backfill]:
                    self._backfill(due, writer)
                self._stream(tables, writer)
                tables = self._prepare()

    def _take_lock(self) -> None:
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
                raise _Stopping

    def _tick(self) -> None:
        """Keep the lock and the figures fresh. Raises if the lock is lost, or it is time to stop."""
        if self.stop.is_set():
            raise _Stopping
        if time.monotonic() >= self._next_tick:
            self._next_tick = time.monotonic() + TICK
            slots = {slot.name: slot for slot in self.database.slots()}
            ours = slots.pop(self.database.name, None)
            self.source.figures = self.source.figures | {
                "slot": self.database.name,
                "slot_lag_bytes": ours.lag_bytes if ours else 0,
                "retained_wal_bytes": ours.retained_bytes if ours else 0,
                "unused_slots": [name for name, slot in slots.items() if not slot.reader],
            }

    def _waiting_for_kafka(self, seconds: float) -> None:
        self._tick()
        if seconds > PATIENCE:
            self.source.report(State.WAITING, "Kafka does not answer.")
            self.source.ready.set()

    def _patiently[T](self, reason: str, call: Callable[[], T]) -> T:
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
            raise _Stopping
        return result.result()

    def _prepare(self) -> list[Tracked]:
        database, source = self.database, self.source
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
            self._patiently("The slot waits for open transactions to end.", database.create_slot)
        tables = [Tracked(database, topic) for topic in source.captured]
        close_old_connections()
        return tables

    def _measure(self, tracked: Tracked) -> tuple[int, int]:
        """Return the number of rows and the bytes of the widest, which bounds a fetch."""
        sizes = [
            f" + coalesce(octet_length({catalog.quote(column.name)}"
            f"{'' if column.type == 'bytea' else '::text'})::bigint, 0)"
            for column in tracked.table.columns.values()
            if column.varying and tracked.publishes(column.name)
        ]
        query = f"SELECT count(*), coalesce(max(0{''.join(sizes)}), 0) FROM {tracked.table.sql}"
        return self._patiently(f"Counting {tracked.table.sql}.", lambda: self.database.one(query))

    def _backfill(self, tables: list[Tracked], writer: Writer) -> None:
        source = self.source
        sweeps = [Sweep(each, writer, self._tick) for each in tables]
        sizes = {each: self._measure(each) for each in tables}
        if filled := [each for each in tables if sizes[each][0]]:
            widest = max(width for _, width in sizes.values())
            relay = Relay(filled, writer, self._tick)
            with Engine(
                options.for_backfill(self.database, self.publication, filled, widest)
            ) as engine:
                complete = False
                while not complete:
                    self._tick()
                    if batch := engine.next(0.2):
                        notices = [event.get("type") for event in self._send(relay, batch)]
                        complete = "COMPLETED" in notices
                    progress = {
                        each.topic.name: {
                            "rows": relay.sent[each.topic.name],
                            "total": sizes[each][0],
                            "done": relay.sent[each.topic.name] >= sizes[each][0],
                        }
                        for each in filled
                    }
                    source.figures = source.figures | {"backfill": progress}
                    if relay.sent:
                        source.report(State.RESTORING, "Backfilling.")
                        source.ready.set()
        source.ready.set()
        for each, sweep in zip(tables, sweeps, strict=True):
            sweep.after_backfill(time.time_ns() // 10**6)
            each.backfilled()
        source.figures = {k: v for k, v in source.figures.items() if k != "backfill"}

    def _send(self, relay: Relay, batch: Batch) -> list[dict[str, Any]]:
        before = relay.sent.total()
        events = relay.send(batch)
        self.source.handled += relay.sent.total() - before
        return events

    def _stream(self, tables: list[Tracked], writer: Writer) -> None:
        """Return when a backfill is asked for, with the slot moved past all that was sent."""
        source = self.source
        source.ready.set()
        relay = Relay(tables, writer, self._tick)
        with Engine(options.for_stream(self.database, self.publication, tables)) as engine:
            self.database.mark()
            marked, next_mark, next_audit = 0, time.monotonic() + TICK, 0.0
            warning, flowing = "", False
            while not self.stop.is_set():
                if batch := engine.next(0.25):
                    self._send(relay, batch)
                    flowing = True
                if flowing:
                    source.report(State.RUNNING, warning)
                if (now := time.monotonic()) < next_mark:
                    continue
                self._tick()
                next_mark = now + TICK
                if self._backfill_is_due():
                    break
                audit = now > next_audit
                if audit:
                    next_audit, warning = now + AUDIT, self._audit(tables)
                if (
                    audit
                    or marked != relay.sent.total()
                    or source.figures["slot_lag_bytes"] > 2**20
                ):
                    marked = relay.sent.total()
                    self.database.mark()
            self._drain(engine, relay)
        self._tick()

    def _backfill_is_due(self) -> bool:
        due = CapturedTable.objects.filter(slot=self.database.name).exclude(backfill="").exists()
        close_old_connections()
        return due

    def _audit(self, tables: list[Tracked]) -> str:
        """Stop at a gap, and see to new partitions. Return what an administrator should know."""
        gaps.refuse(gaps.find(self.database, self.source))
        warnings = []
        for each in tables:
            each.refresh()
            for need in needs.identity(each.table, new=False):
                if need.kind == "own" and not each.table.narrowed_by:
                    with contextlib.suppress(Unavailable):
                        self.database.execute(need.sql)
                else:
                    warnings.append(need.text)
        close_old_connections()
        return " ".join(warnings[:3])

    def _drain(self, engine: Engine, relay: Relay) -> None:
        """Catch up, briefly, so that a stop which was asked for repeats no change."""
        mark, deadline = self.database.mark(), time.monotonic() + 2
        while (left := deadline - time.monotonic()) > 0:
            if batch := engine.next(left):
                marks = [event["source"]["lsn"] for event in self._send(relay, batch)]
                if mark in marks:
                    return
