"""The part shared by stages that run their records one after another on their own thread."""

from abc import abstractmethod
from collections.abc import Sequence

from datastreams.records import Raw
from datastreams.runtime.assignment import Assignment
from datastreams.runtime.failures import Failure, Kind
from datastreams.runtime.job import Job
from datastreams.runtime.partition import Partition, Replay

#: Chunks grow or shrink to take about this long, so that slow steps don't stall the loop.
CHUNK_SECONDS = 0.1


class InOrder(Assignment):
    def __init__(self, job: Job, partitions: Sequence[Partition]) -> None:
        super().__init__(job, partitions)
        self.pending: list[Raw] = []
        #: For each partition, the offset after the last record that was added.
        self.received = {partition.number: partition.next for partition in partitions}
        self._chunk = 8

    @abstractmethod
    def process(self, chunk: list[Raw]) -> None:
        """Run the records, give any that must wait to `put_back`, and call `advance`."""

    def add(self, records: Sequence[Raw]) -> None:
        self.pending += records
        last = {raw.partition(): raw for raw in records}
        self.received.update((number, raw.offset() + 1) for number, raw in last.items())

    def reach(self, number: int, offset: int) -> None:
        self.received[number] = max(self.received[number], offset)

    def has_room(self) -> bool:
        return not self.pending and not self.overfull

    def put_back(self, records: Sequence[Raw]) -> None:
        self.pending[:0] = records

    def advance(self) -> None:
        """Move each position up to its first record that has not run."""
        offsets = dict(self.received)
        for raw in reversed(self.pending):
            if not isinstance(raw, Replay):
                offsets[raw.partition()] = raw.offset()
        for number, offset in offsets.items():
            self.partitions[number].next = offset

    def feed_replays(self) -> None:
        """Call it only when all is saved."""
        # In an outage they wait for the rest, so that another record gets the next probe.
        busy = self.pending and (self.gate.closed or isinstance(self.pending[0], Replay))
        if self.parking.count and not busy:
            self.put_back(self.parking.take(self.gate.successes))

    def run_chunk(self, limit: int) -> float:
        """Process some pending records. Return the seconds until more may run."""
        if wait := self.gate.delay():
            return wait
        size = 1 if self.gate.closed else min(self._chunk, limit)
        chunk, self.pending = self.pending[:size], self.pending[size:]
        started = self.job.clock()
        self.process(chunk)
        if self.job.clock() - started > CHUNK_SECONDS * 2:
            self._chunk = max(1, len(chunk) // 2)
        elif len(chunk) == self._chunk and self.job.clock() - started < CHUNK_SECONDS:
            self._chunk *= 4
        self.note_latency(chunk[-1])
        return 0

    def fail(self, raw: Raw, error: BaseException, step: str) -> bool:
        """Park a record that raised. Return False if it must wait out an outage instead."""
        seen = raw.seen if isinstance(raw, Replay) else self.gate.successes
        kind = self.gate.judge(raw, error, step, seen)
        if kind is Kind.UNAVAILABLE:
            return False
        # A doubtful record is parked too: only by trying others can we learn what it was.
        failure = Failure.of(error, kind, step, self.gate.successes)
        self.parking.fail(raw, failure, holds=getattr(error, "holds_key", True))
        return True
