"""Sends changes as they are committed, and keeps the slot moving."""

import contextlib
import time
from collections.abc import Sequence

from django.db import close_old_connections

from datastreams.errors import Unavailable
from datastreams.models.capture import CapturedTable
from datastreams.sources.capture import gaps, needs, options
from datastreams.sources.capture.engine import Engine
from datastreams.sources.capture.relay import Relay
from datastreams.sources.capture.tenure import TICK, Tenure
from datastreams.sources.capture.tracked import Tracked
from datastreams.sources.capture.writer import Writer
from datastreams.workers import State

#: Seconds between looks at the catalog. Each also marks the WAL, so that it is released.
AUDIT = 10


def stream(tenure: Tenure, tables: Sequence[Tracked], writer: Writer) -> None:
    """Return when it is time to stop or to backfill, with the slot past all that was sent."""
    source, database = tenure.source, tenure.database
    source.ready.set()
    database.mark()  # whose return shows that the stream runs
    with Engine(options.for_stream(database, tenure.publication, tables)) as engine:
        relay = Relay(engine, tables, writer, tenure)
        marked, next_look, next_audit = -1, 0.0, 0.0
        warning = ""
        while not tenure.stop.is_set():
            if relay.step() is not None:
                source.report(State.RUNNING, warning)
            if (now := time.monotonic()) < next_look:
                continue
            next_look = now + TICK
            tenure.measure()
            if _backfill_is_due(tenure):
                break
            if now > next_audit:
                next_audit, warning, marked = now + AUDIT, _audit(tenure, tables), -1
            if marked != source.handled or source.figures["slot_lag_bytes"] > 2**20:
                marked = source.handled
                database.mark()
        _drain(tenure, relay)


def _backfill_is_due(tenure: Tenure) -> bool:
    due = CapturedTable.objects.filter(slot=tenure.database.name).exclude(backfill="").exists()
    close_old_connections()
    return due


def _audit(tenure: Tenure, tables: Sequence[Tracked]) -> str:
    """Stop at a gap, and see to new partitions. Return what an administrator should know."""
    gaps.refuse(gaps.find(tenure.database, tenure.source))
    warnings = []
    for each in tables:
        each.refresh()
        for need in needs.identity(each.table, new=False):
            if need.kind == "own" and not each.table.narrowed_by:
                with contextlib.suppress(Unavailable):
                    tenure.database.execute(need.sql)
            else:
                warnings.append(need.text)
    close_old_connections()
    return " ".join(warnings[:3])


def _drain(tenure: Tenure, relay: Relay) -> None:
    """Catch up, briefly, so that a stop which was asked for repeats no change."""
    mark, deadline = tenure.database.mark(), time.monotonic() + 2
    while time.monotonic() < deadline:
        if any(event["source"]["lsn"] == mark for event in relay.step() or ()):
            return
