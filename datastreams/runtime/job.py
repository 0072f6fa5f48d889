"""What a stage needs from its surroundings. The test driver puts its own in their place."""

import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from datastreams.dsl.pipelines import Pipeline
from datastreams.dsl.plan import Stage
from datastreams.runtime.failures import Failure
from datastreams.runtime.ledger import Ledger


@dataclass
class Stats:
    """Counts for status since the process started. They outlive an assignment."""

    handled: int = 0
    retries: int = 0
    #: Seconds from the timestamp of a recent record to its finish.
    latency: float | None = None
    outputs: Counter[str] = field(default_factory=Counter)
    errors: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=5))

    def note(self, failure: Failure, at: datetime, *, retried: bool) -> None:
        self.retries += retried
        self.errors.append({"at": at.isoformat(), "step": failure.step, "cause": failure.cause})


@dataclass(frozen=True)
class Job:
    pipeline: Pipeline
    stage: Stage
    ledger: Ledger
    stats: Stats = field(default_factory=Stats)
    #: For waits; never set back.
    clock: Callable[[], float] = time.monotonic
    wall: Callable[[], float] = time.time

    @property
    def group(self) -> str:
        """The consumer group, without the `PREFIX` setting."""
        return f"{self.pipeline.name}.{self.stage.name}"
