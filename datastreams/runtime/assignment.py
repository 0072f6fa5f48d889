"""A stage at work on the partitions that it owns, from one rebalance to the next.

Any exception throws the assignment away, and start-up runs again from what was saved.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from datastreams.conf import conf
from datastreams.records import Raw
from datastreams.runtime.gate import Gate, Pace
from datastreams.runtime.job import Job
from datastreams.runtime.parking import POLL_SECONDS, Parking
from datastreams.runtime.partition import Changes, Partition, Saved
from datastreams.workers import State

SAVE_SECONDS = 1.0
#: No outside call starts unless the epoch was checked this recently. That stops a thawed zombie.
LEASE_SECONDS = 5.0
RENEW_SECONDS = 3.0
IDLE_SECONDS = 1.0


class Assignment(ABC):
    """Only the stage's own thread calls it."""

    #: The most records that `add` should get at once.
    appetite = 2000

    def __init__(self, job: Job, partitions: Sequence[Partition]) -> None:
        self.job = job
        self.partitions = {partition.number: partition for partition in partitions}
        self.parking = Parking(job, self.partitions)
        self.gate = Gate(job.stage.topic.name, job.pipeline.retry, job.clock)
        self.checked_at = self._saved_at = job.clock()
        self.saved = self._progress()
        self._max_parked = conf().max_parked

    @abstractmethod
    def add(self, records: Sequence[Raw]) -> None:
        """Take records from the topic. Must not block."""

    @abstractmethod
    def reach(self, number: int, offset: int) -> None:
        """The partition ends at `offset` for now. Transaction markers may lie just before it."""

    @abstractmethod
    def has_room(self) -> bool: ...

    @abstractmethod
    def step(self) -> float:
        """Do a little work. Return how many seconds may pass before the next step."""

    @abstractmethod
    def finish(self, keep_waiting: Callable[[], bool]) -> None:
        """Start nothing new, and save what is done, for the next owner."""

    def close(self) -> None:  # noqa: B027
        """Free everything, saving nothing."""

    def wait(self, seconds: float, sleep: Callable[[float], object]) -> None:
        """Wait for room."""
        sleep(seconds)

    def status(self) -> tuple[State, str]:
        if self.overfull:
            return State.PAUSED, (
                f"{self._max_parked:,} records are parked, which is MAX_PARKED; "
                "replay or discard some."
            )
        if self.gate.closed:
            return self.gate.state, self.gate.reason
        return State.RUNNING, ""

    def detail(self) -> dict[str, Any]:
        return {"partitions": sorted(self.partitions)}

    @property
    def overfull(self) -> bool:
        return self.parking.count >= self._max_parked

    def pace(self, all_partitions: int) -> Pace | None:
        """Replicas divide a sink's rate as they divide its partitions."""
        rate = self.job.stage.delivery and self.job.stage.delivery.rate
        return Pace(rate * len(self.partitions) / all_partitions, self.job.clock) if rate else None

    def idle_wait(self) -> float:
        if self.parking.changes or self.parking.ready:
            return 0.01
        return POLL_SECONDS if self.parking.count else IDLE_SECONDS

    def _progress(self) -> list[Saved]:
        return [Saved(p.position, p.next, sorted(p.unfinished)) for p in self.partitions.values()]

    def save(self, progress: list[Saved] | None = None) -> None:
        """Write the position and the parking changes in one transaction, checking the epoch."""
        started, progress = self.job.clock(), progress or self._progress()
        self.job.ledger.save(progress, self.parking.changes, self.parking.now())
        self.parking.changes = Changes()
        self.saved = progress
        self.checked_at = self._saved_at = started

    def keep_up(self) -> None:
        """Save parking changes at once and the position each second, and renew the lease."""
        now = self.job.clock()
        due = now >= self._saved_at + SAVE_SECONDS and self._progress() != self.saved
        if due or self.parking.changes:
            self.save()
        elif now >= self.checked_at + RENEW_SECONDS:
            self.job.ledger.check(list(self.partitions.values()))
            self.checked_at = now

    def note_latency(self, raw: Raw) -> None:
        self.job.stats.latency = max(0, self.job.wall() - raw.timestamp()[1] / 1000)
