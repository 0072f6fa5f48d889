"""Passes the engine's batches to Kafka, and acknowledges them once Kafka has them."""

import itertools
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from datastreams.sources.capture import gaps, internals
from datastreams.sources.capture.engine import Batch, Engine
from datastreams.sources.capture.options import BUFFER_BYTES
from datastreams.sources.capture.shapes import Shape
from datastreams.sources.capture.sweep import Sweep
from datastreams.sources.capture.tenure import Tenure
from datastreams.sources.capture.tracked import Tracked
from datastreams.sources.capture.writer import Writer

#: Seconds for which a Kafka transaction stays open while changes keep coming.
GATHER = 0.25
#: So many changes at once are a backlog, for which fewer, larger batches are worth a short wait.
BURST = 64


class Relay:
    """Lives as long as one engine."""

    def __init__(
        self, engine: Engine, tables: Sequence[Tracked], writer: Writer, tenure: Tenure
    ) -> None:
        self._engine = engine
        self._tables = {(each.table.schema, each.table.name): each for each in tables}
        self._writer = writer
        self._tenure = tenure
        self._shapes: dict[int, Shape] = {}
        #: Changes sent, by topic.
        self.sent: Counter[str] = Counter()

    def step(self) -> list[dict[str, Any]] | None:
        """Send what is waiting. Return None if nothing came for a fraction of a second.

        Otherwise return the events that are no changes: marks, and notices about a backfill.
        """
        events: list[dict[str, Any]] = []
        before = self.sent.total()
        batch = first = self._engine.next()
        deadline, size = time.monotonic() + GATHER, 0
        while batch:
            events += self._produce(batch)
            size += sum(map(len, batch.lines))
            if self.sent.total() - before >= BURST and self._engine.pace.waiting() < 4 * BURST:
                time.sleep(0.005)
            more = size < BUFFER_BYTES and time.monotonic() < deadline
            batch = self._engine.next() if more and self._engine.pace.waiting() else None
        busy = self.sent.total() > before
        self._engine.pace.follow(busy=busy)
        if busy:
            self._writer.commit()
            self._tenure.source.handled += self.sent.total() - before
        if first:
            self._engine.acknowledge(at_once=bool(events))
        return events if first else None

    def _produce(self, batch: Batch) -> list[dict[str, Any]]:
        events: list[dict[str, Any]] = []
        end = 0
        for schema, run in itertools.groupby(batch.schemas):
            start, end = end, end + len(list(run))
            if shape := self._shapes.get(schema) or self._learn(batch, start):
                for line in batch.lines[start:end]:
                    if not shape.send(line):
                        self._truncate(shape.tracked, msgspec.json.decode(line)["source"])
                self.sent[shape.tracked.topic.name] += end - start
            else:
                events += map(msgspec.json.decode, batch.lines[start:end])
        return events

    def _learn(self, batch: Batch, place: int) -> Shape | None:
        event = msgspec.json.decode(batch.lines[place])
        if "after" not in event:
            return None
        tracked = self._tables[event["source"]["schema"], event["source"]["table"]]
        tracked.refresh()
        self._shapes = {n: each for n, each in self._shapes.items() if each.tracked is not tracked}
        shape = Shape(tracked, internals.columns(batch.records.get(place)), self._writer)
        self._shapes[batch.schemas[place]] = shape
        return shape

    def _truncate(self, tracked: Tracked, source: dict[str, Any]) -> None:
        self._writer.commit()
        sweep = Sweep(tracked, self._writer, self._tenure.tick)
        if not sweep.complete:
            cause = (
                f"{tracked.table.sql} was truncated, and Kafka no longer has all its rows to send "
                "deletes for, so first empty what its pipelines fill."
            )
            gaps.refuse({tracked.topic.name: cause})
        sweep.after_truncate(source)
