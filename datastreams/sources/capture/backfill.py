"""Sends the rows that tables hold now. The slot keeps the changes that come meanwhile."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from datastreams.sources.capture import options
from datastreams.sources.capture.catalog import quote
from datastreams.sources.capture.engine import Engine
from datastreams.sources.capture.relay import Relay
from datastreams.sources.capture.sweep import Sweep
from datastreams.sources.capture.tenure import Tenure
from datastreams.sources.capture.tracked import Tracked
from datastreams.sources.capture.writer import Writer
from datastreams.workers import State


class _Size(NamedTuple):
    rows: int
    #: The bytes of the widest row, which bound how many may be fetched at once.
    widest: int


def backfill(tenure: Tenure, tables: Sequence[Tracked], writer: Writer) -> None:
    """If this is cut short, the next tenure starts it over."""
    sweeps = [Sweep(each, writer, tenure.tick) for each in tables]
    sizes = {each: _measure(tenure, each) for each in tables}
    try:
        if filled := {each: size for each, size in sizes.items() if size.rows}:
            _snapshot(tenure, filled, writer)
        tenure.source.ready.set()
        for each, sweep in zip(tables, sweeps, strict=True):
            sweep.after_backfill(time.time_ns() // 10**6)
            each.backfilled()
    finally:
        tenure.source.figures["backfill"] = {}


def _measure(tenure: Tenure, tracked: Tracked) -> _Size:
    widths = [
        f"octet_length({quote(column.name)}{'' if column.type == 'bytea' else '::text'})"
        for column in tracked.table.columns.values()
        if column.varying and tracked.publishes(column.name)
    ]
    width = "".join(f" + coalesce({each}, 0)" for each in widths)
    query = f"SELECT count(*), coalesce(max(0::bigint{width}), 0) FROM {tracked.table.sql}"
    reason = f"Counting the rows of {tracked.table.sql}."
    return _Size(*tenure.patiently(reason, lambda: tenure.database.one(query)))


def _snapshot(tenure: Tenure, sizes: dict[Tracked, _Size], writer: Writer) -> None:
    source, tables = tenure.source, list(sizes)
    widest = max(size.widest for size in sizes.values())
    with Engine(
        options.for_backfill(tenure.database, tenure.publication, tables, widest)
    ) as engine:
        relay = Relay(engine, tables, writer, tenure)
        events: list[dict[str, Any]] | None = None
        while not any(event.get("type") == "COMPLETED" for event in events or ()):
            tenure.tick()
            events = relay.step()
            sent = {each: relay.sent[each.topic.name] for each in tables}
            source.figures["backfill"] = {
                each.topic.name: {"rows": sent[each], "total": rows, "done": sent[each] >= rows}
                for each, (rows, _) in sizes.items()
            }
            if relay.sent:  # so the snapshot has been taken, and later rows come only as changes
                source.report(State.RESTORING, "Backfilling.")
                source.ready.set()
