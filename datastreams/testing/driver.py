"""The test driver: send records, move time, and read outputs, stores and dead letters."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from datastreams.dsl.pipelines import Pipeline
from datastreams.formats.base import Format
from datastreams.models import Parked
from datastreams.records import Record
from datastreams.runtime.job import Job
from datastreams.runtime.lookup import find_store, view
from datastreams.runtime.stateful import StatefulTransform
from datastreams.sinks.base import DatabaseSink
from datastreams.state.disk import prefix
from datastreams.testing.broker import Log
from datastreams.testing.ledger import MemoryLedger
from datastreams.testing.replica import Replica
from datastreams.topics import Topic

#: Each round skips this many seconds of the stages' own waits, such as an outage's back-off.
_ROUND_SECONDS = 11
_MAX_ROUNDS = 10_000


@dataclass(frozen=True)
class ParkedRecord:
    topic: str
    key: bytes | None
    value: bytes | None
    state: str
    step: str
    error: str
    traceback: str = field(repr=False)
    row: Parked = field(repr=False, compare=False)

    @classmethod
    def of(cls, row: Parked) -> Self:
        key, value = (None if data is None else bytes(data) for data in (row.key, row.value))
        return cls(row.topic, key, value, str(row.state), row.step, row.error, row.traceback, row)


def _decode[T](format: Format[T], data: bytes | None) -> Any:
    return None if data is None else format.decode(data)


class Driver:
    """Runs the pipelines' real stages on the calling thread. Each call returns when all is still.

    Sinks only note what they would get, for `delivered`, unless `real_sinks` is set. Topics that
    declare no partitions have `partitions`. The wall clock starts at `now`, and moves only if told.
    """

    def __init__(
        self,
        *pipelines: Pipeline,
        partitions: int = 3,
        real_sinks: bool = False,
        now: datetime | None = None,
    ) -> None:
        self._pipelines, self._partitions = pipelines, partitions
        self._wall, self._ticks = now.timestamp() if now else round(time.time(), 3), 0.0
        self._logs: dict[str, Log] = {}
        self._ledgers: list[MemoryLedger] = []
        self._holding = False
        self.replicas: list[Replica] = []
        for pipeline in pipelines:
            for stage in pipeline.stages:
                count = len(self._log(stage.topic).partitions)
                self._logs |= {topic.name: self._log(topic) for topic in stage.outputs}
                self._logs |= {spec.changelog: Log(count) for spec in stage.stores}
        for pipeline in pipelines:
            for stage in pipeline.stages:
                writes = bool(stage.delivery and isinstance(stage.delivery.sink, DatabaseSink))
                ledger = MemoryLedger(pipeline.name, stage.name, database=real_sinks and writes)
                job = Job(
                    pipeline, stage, ledger, clock=lambda: self._ticks, wall=lambda: self._wall
                )
                self._ledgers.append(ledger)
                self.replicas.append(Replica(job, self._logs, self._now, real_sink=real_sinks))
        self.settle()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for replica in self.replicas:
            replica.assignment.close()

    def _now(self) -> int:
        return round(self._wall * 1000)

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(self._wall, UTC)

    def _log(self, topic: Topic[Any, Any]) -> Log:
        compacted = "compact" in topic.config.get("cleanup.policy", "")
        fresh = Log(topic.partitions or self._partitions, compacted=compacted)
        return self._logs.setdefault(topic.name, fresh)

    def send[K, V](
        self,
        topic: Topic[K, V],
        key: K | None,
        value: V | None,
        *,
        at: datetime | None = None,
        headers: Mapping[str, bytes] | None = None,
        partition: int = -1,
    ) -> None:
        """`at` is the record's timestamp; by default it is `now`."""
        _, key_bytes, value_bytes, _ = topic.encode(key, value)
        self.send_bytes(topic, key_bytes, value_bytes, at=at, headers=headers, partition=partition)

    def send_bytes(
        self,
        topic: Topic[Any, Any],
        key: bytes | None,
        value: bytes | None,
        *,
        at: datetime | None = None,
        headers: Mapping[str, bytes] | None = None,
        partition: int = -1,
    ) -> None:
        """As `send`, for bytes that need not fit the topic."""
        stamp = round(at.timestamp() * 1000) if at else self._now()
        self._log(topic).append(key, value, partition, list((headers or {}).items()), stamp)
        self.settle()

    @contextlib.contextmanager
    def backlog(self) -> Iterator[None]:
        """Nothing runs inside the block. Then each partition is drained before the next."""
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
        self.settle()

    def settle(self) -> None:
        """Run until a whole round changes nothing."""
        seen = None
        for _ in range(0 if self._holding else _MAX_ROUNDS):
            self._ticks += _ROUND_SECONDS
            for replica in self.replicas:
                replica.turn()
            state = (
                [len(log.records) for log in self._logs.values()],
                [ledger.changes for ledger in self._ledgers],
                [replica.job.stats.handled for replica in self.replicas],
            )
            if state == seen:
                return
            seen = state
        if not self._holding:
            raise RuntimeError("The pipelines never come to rest: do they feed each other?")

    def advance_clock(self, by: timedelta) -> None:
        """Move the wall clock, which brings retries and wall timers."""
        self._wall += by.total_seconds()
        self.settle()

    def advance_stream_time(self, to: datetime) -> None:
        """As if each input had brought an event of this time. The wall clock follows if behind."""
        self._wall = max(self._wall, to.timestamp())
        for replica in self.replicas:
            if isinstance(replica.assignment, StatefulTransform):
                for watch in replica.assignment.time.watches.values():
                    watch.time = watch.peak = max(watch.time, round(to.timestamp() * 1000))
        self.settle()

    def crash(self) -> None:
        """Lose all that is in memory and on the local disk, and start again."""
        for replica in self.replicas:
            replica.assignment.close()
            replica.start()
        self.settle()

    def read[K, V](self, topic: Topic[K, V]) -> list[tuple[K, V | None]]:
        """Return every record so far, in the order written. A delete has the value None."""
        records = self._log(topic).records
        return [(_decode(topic.key, r.key()), _decode(topic.value, r.value())) for r in records]

    def table[K, V](self, topic: Topic[K, V]) -> dict[K, V]:
        """Return the latest value of each key."""
        return {key: value for key, value in dict(self.read(topic)).items() if value is not None}

    def delivered(self, sink: str = "sink") -> list[Record[Any, Any]]:
        """Return what the sinks of this name would have got."""
        named = [r for r in self.replicas if (d := r.job.stage.delivery) and d.name == sink]
        if not named:
            raise LookupError(f"There is no sink named {sink!r}.")
        return [record for replica in named for record in replica.delivered]

    def lookup(self, store: str, key: Any) -> Any:
        """As `datastreams.lookup`."""
        pipeline = next((p for p in self._pipelines if store in p.stores), self._pipelines[0])
        spec = find_store(pipeline, store)
        [stage] = (each.assignment for each in self.replicas if spec in each.job.stage.stores)
        assert isinstance(stage, StatefulTransform)

        def partitions() -> Iterator[Any]:
            for number in stage.partitions:
                stage.context.prefix = prefix(number)
                yield stage.context.stores[store]

        return view(spec, partitions(), key)

    @property
    def parked(self) -> list[ParkedRecord]:
        """Every record that is retrying, dead or held."""
        return [ParkedRecord.of(row) for ledger in self._ledgers for row in ledger.rows.values()]

    @property
    def dead_letters(self) -> list[ParkedRecord]:
        return [record for record in self.parked if record.state == Parked.State.DEAD]

    def replay(self, *letters: ParkedRecord) -> None:
        """Replay these dead letters, or all."""
        self._release(letters or self.dead_letters, Parked.State.RETRYING)

    def discard(self, *records: ParkedRecord) -> None:
        """Discard these parked records, or all dead letters."""
        self._release(records or self.dead_letters, Parked.State.DISCARDED)

    def _release(self, records: Any, state: Parked.State) -> None:
        for record in records:
            record.row.state, record.row.attempts, record.row.due_at = state, 0, self.now
        self.settle()
