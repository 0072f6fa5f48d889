"""Passes the engine's batches to Kafka, and acknowledges each once Kafka has it."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from datastreams.sources.capture import gaps
from datastreams.sources.capture.engine import Batch
from datastreams.sources.capture.shapes import Shape
from datastreams.sources.capture.sweep import Sweep
from datastreams.sources.capture.tracked import Tracked
from datastreams.sources.capture.writer import Writer


class Relay:
    """Lives as long as one engine."""

    def __init__(self, tables: Sequence[Tracked], writer: Writer, tick: Callable[[], None]) -> None:
        self._tables = {(each.table.schema, each.table.name): each for each in tables}
        self._writer = writer
        self._tick = tick
        self._shapes: dict[int, Shape] = {}
        #: Changes sent, by topic.
        self.sent: Counter[str] = Counter()

    def send(self, batch: Batch) -> list[dict[str, Any]]:
        """Return the events that are no changes: marks, and notices of a backfill's progress."""
        others = []
        current, count = None, 0
        shape = None
        for schema, line in zip(batch.schemas, batch.lines, strict=True):
            if schema != current or shape is None:
                if shape:
                    self.sent[shape.tracked.topic.name] += count
                current, count = schema, 0
                shape = self._shapes.get(schema) or self._learn(schema, line)
            if shape and shape.send(line):
                count += 1
            elif (event := msgspec.json.decode(line)).get("op") == "t":
                self._truncate(event["source"])
            else:
                others.append(event)
        if shape:
            self.sent[shape.tracked.topic.name] += count
        if len(others) < len(batch.lines):
            self._writer.commit()
        batch.acknowledge()
        return others

    def _learn(self, schema: int, line: bytes) -> Shape | None:
        event = msgspec.json.decode(line)
        if not (row := event.get("after") or event.get("before")):
            return None
        tracked = self._tables[event["source"]["schema"], event["source"]["table"]]
        tracked.refresh()
        self._shapes = {
            n: shape for n, shape in self._shapes.items() if shape.tracked is not tracked
        }
        self._shapes[schema] = Shape(tracked, row, self._writer.produce)
        return self._shapes[schema]

    def _truncate(self, source: dict[str, Any]) -> None:
        tracked = self._tables[source["schema"], source["table"]]
        self._writer.commit()
        sweep = Sweep(tracked, self._writer, self._tick)
        if not sweep.complete:
            cause = (
                f"{tracked.table.sql} was truncated, and Kafka no longer has all its rows to send "
                "deletes for, so first empty what its pipelines fill."
            )
            gaps.refuse({tracked.topic.name: cause})
        sweep.after_truncate(source)
