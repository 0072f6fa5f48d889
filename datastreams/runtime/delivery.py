"""The delivery stage: a record is finished once it is delivered or parked, in any order."""

from collections.abc import Callable, Sequence
from typing import Any

from django.db import Error as DatabaseError

from datastreams.records import Raw
from datastreams.runtime import failures
from datastreams.runtime.assignment import LEASE_SECONDS, Assignment
from datastreams.runtime.courier import Courier
from datastreams.runtime.fuse import RecordMaker
from datastreams.runtime.job import Job
from datastreams.runtime.multiplexed import HttpCourier, MultiplexedPool
from datastreams.runtime.parking import TAKE_ROWS
from datastreams.runtime.partition import Partition, Replay
from datastreams.runtime.pool import Pool, Stopped
from datastreams.sinks.base import BatchSink, Sink
from datastreams.sinks.http import HttpSink
from datastreams.workers import State

#: Memory holds only unfinished records, and stops taking more at either limit.
WINDOW_RECORDS = 10_000
WINDOW_BYTES = 16 * 2**20
BUSY_SECONDS = 0.02


def _size(raw: Raw) -> int:
    return len(raw.value() or b"") + len(raw.key() or b"")


class Delivery(Assignment):
    def __init__(
        self,
        job: Job,
        partitions: Sequence[Partition],
        sink: Sink[Any, Any] | BatchSink[Any, Any],
        all_partitions: int,
        threads: int,
    ) -> None:
        super().__init__(job, partitions)
        pace = self.pace(all_partitions)
        batch_size = sink.batch_size if isinstance(sink, BatchSink) else 1
        batch_size = min(batch_size, max(1, int(pace.rate))) if pace else batch_size
        # A subclass may have its own `send`, and a paced sink has no speed to gain.
        plain = not threads or pace or type(sink) is not HttpSink
        courier, pool = (Courier, Pool) if plain else (HttpCourier, MultiplexedPool)

        def make_courier(before_call: Callable[[int], None]) -> Courier:
            maker = RecordMaker(job, self.partitions)
            return courier(maker, sink, job.pipeline.retry, batch_size, before_call)

        self.pool = pool(job.pipeline.name, threads, make_courier, self.gate, pace, self._leased)
        self._label = str(sink)
        #: Offsets that an earlier owner left unfinished, and that have not been read again.
        self._awaited = {each.number: set(each.unfinished) for each in partitions}
        self._records = self._bytes = self._replays = self._sent = 0
        self._trouble = ""
        self._next_try = 0.0

    def _leased(self) -> bool:
        return self.job.clock() < self.checked_at + LEASE_SECONDS

    def add(self, records: Sequence[Raw]) -> None:
        fresh, partitions, awaited = [], self.partitions, self._awaited
        for raw in records:
            partition, offset = partitions[raw.partition()], raw.offset()
            if offset >= partition.next:
                if awaited[partition.number]:
                    self.reach(partition.number, offset)
                partition.next = offset + 1
                partition.unfinished.add(offset)
            elif offset in awaited[partition.number]:
                awaited[partition.number].remove(offset)
            else:
                continue
            fresh.append(raw)
        self._submit(fresh)

    def reach(self, number: int, offset: int) -> None:
        partition = self.partitions[number]
        compacted = {each for each in self._awaited[number] if each < offset}
        self._awaited[number] -= compacted
        partition.unfinished -= compacted
        partition.next = max(partition.next, offset)

    def _submit(self, records: Sequence[Raw]) -> None:
        self._records += len(records)
        self._bytes += sum(map(_size, records))
        self._forward(records)

    def _forward(self, records: Sequence[Raw]) -> None:
        if self.parking.count:
            passed = []
            for raw in records:
                if self.parking.intercepts(raw):
                    self._release(raw)
                else:
                    passed.append(raw)
            records = passed
        self.pool.submit(records)

    def _release(self, raw: Raw) -> None:
        self._records -= 1
        self._bytes -= _size(raw)
        if isinstance(raw, Replay):
            self._replays -= 1
        else:
            self.partitions[raw.partition()].unfinished.discard(raw.offset())

    def _collect(self) -> None:
        outcomes, stats, done = self.pool.outcomes, self.job.stats, None
        self.pool.progress.clear()
        successes = self.gate.successes
        for _ in range(len(outcomes)):
            outcome = outcomes.popleft()
            if isinstance(outcome, Stopped):
                self.parking.fail(outcome.lane.first, outcome.failure)
                self._release(outcome.lane.first)
                self._forward(self.pool.clear(outcome.lane))
            else:
                if self._replays:
                    self.parking.finish(outcome)
                self._release(outcome)
                stats.handled += 1
                done = outcome
        self.parking.note_successes(successes)
        if done is not None:
            self.note_latency(done)
            sent = self.pool.sent
            stats.outputs[self._label] += sent - self._sent
            self._sent = sent

    def has_room(self) -> bool:
        full = self._records > WINDOW_RECORDS - self.appetite or self._bytes >= WINDOW_BYTES
        return not (full or self.overfull or self._trouble)

    def wait(self, seconds: float, sleep: Callable[[float], object]) -> None:
        self.pool.wake_at = max(1, self._records // 8)
        self.pool.progress.wait(max(seconds, 0.1))

    def step(self) -> float:
        if self.pool.crash:
            raise RuntimeError("A delivery thread has died.") from self.pool.crash
        self._collect()
        if self.job.clock() >= self._next_try:
            try:
                self.keep_up()
                self._trouble = ""
                if self.parking.count and self._replays <= TAKE_ROWS:
                    replays = self.parking.take(self.gate.successes)
                    self._replays += len(replays)
                    self._submit(replays)
            except DatabaseError as error:
                # Starting over would repeat calls. The lease stops new ones if this goes on.
                self._trouble = f"It cannot save its position. {failures.describe(error)}"
                self._next_try = self.job.clock() + 0.5
        if self._records and not self.gate.closed:
            return BUSY_SECONDS
        return min(self.idle_wait(), 0.1) if self._records else self.idle_wait()

    def status(self) -> tuple[State, str]:
        return (State.WAITING, self._trouble) if self._trouble else super().status()

    def finish(self, keep_waiting: Callable[[], bool]) -> None:
        self.pool.stop()
        self.pool.join(keep_waiting)
        self._collect()
        self.save()

    def close(self) -> None:
        self.pool.stop()
