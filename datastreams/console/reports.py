"""The figures of status. None means unknown, as lag is while Kafka is down."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from datastreams.console.lag import Partition
from datastreams.dsl.graph import StoreSpec
from datastreams.dsl.plan import Stage
from datastreams.models import Heartbeat
from datastreams.workers import State

PARKED = ("dead", "retrying", "held")
TROUBLE = (State.DOWN, State.PAUSED, State.WAITING)
#: Seconds of lag that need attention even while a pipeline runs.
FAR_BEHIND = 300


def worst[T: (Heartbeat, WorkerReport)](reports: Iterable[T]) -> T:
    return min(reports, key=lambda report: list(State).index(State(report.state)))


def total(figures: Sequence[int | None]) -> int | None:
    return None if not figures or None in figures else sum(filter(None, figures))


def greatest(figures: Sequence[float | None]) -> float | None:
    return None if not figures or None in figures else max(filter(None, figures), default=0)


@dataclass(kw_only=True, eq=False)
class WorkerReport:
    """A source, stage or chore, over all the processes that run it."""

    name: str
    state: State
    reason: str
    #: One for each live process.
    beats: list[Heartbeat]

    @property
    def rate(self) -> float:
        return sum(beat.rate for beat in self.beats)

    @property
    def handled(self) -> int:
        return sum(beat.handled for beat in self.beats)

    @property
    def processes(self) -> list[str]:
        return [beat.process for beat in self.beats]

    def details(self, key: str) -> list[Any]:
        """Return what each process says under `key` of `Worker.detail`."""
        return [beat.detail[key] for beat in self.beats if beat.detail.get(key) is not None]

    @property
    def slot_lag_bytes(self) -> int | None:
        return max(self.details("slot_lag_bytes"), default=None)

    @property
    def retained_wal_bytes(self) -> int | None:
        return max(self.details("retained_wal_bytes"), default=None)

    @property
    def backfill(self) -> dict[str, dict[str, Any]]:
        return {table: done for each in self.details("backfill") for table, done in each.items()}

    @property
    def unused_slots(self) -> list[str]:
        return sorted({slot for each in self.details("unused_slots") for slot in each})


@dataclass(kw_only=True, eq=False)
class StageReport(WorkerReport):
    stage: Stage
    partitions: list[Partition]
    #: False if it reads what another stage of its pipeline wrote.
    entry: bool

    @property
    def lag(self) -> int | None:
        return total([each.lag for each in self.partitions])

    @property
    def lag_seconds(self) -> float | None:
        return greatest([each.lag_seconds for each in self.partitions])

    @property
    def latency(self) -> float | None:
        return max(self.details("latency"), default=None)

    @property
    def stores(self) -> list[tuple[StoreSpec, int | None]]:
        """Each store with its bytes on disk."""
        sizes = self.details("stores")
        return [
            (spec, total([each[spec.name]["bytes"] for each in sizes if spec.name in each]))
            for spec in self.stage.stores
        ]

    @property
    def restore(self) -> Counter[str]:
        """The `done` and `total` records of the restores under way; empty if there is none."""
        return sum(map(Counter, self.details("restore")), Counter[str]())

    @property
    def outputs(self) -> Counter[str]:
        return sum(map(Counter, self.details("outputs")), Counter[str]())


@dataclass(kw_only=True, eq=False)
class PipelineReport:
    name: str
    state: State
    reason: str
    stages: list[StageReport]
    parked: dict[str, int]
    #: Who paused it, if an operator did.
    paused_by: str | None

    def intake(self, rates: dict[str, float]) -> float:
        """Given each stage's rate, return the pipeline's, which counts a record once."""
        by_topic: dict[str, float] = {}
        for report in self.stages:
            if report.entry:
                topic = report.stage.topic.name
                by_topic[topic] = max(by_topic.get(topic, 0), rates.get(report.name, 0))
        return sum(by_topic.values())

    @property
    def rate(self) -> float:
        return self.intake({stage.name: stage.rate for stage in self.stages})

    @property
    def lag(self) -> int | None:
        return total([each.lag for stage in self.stages for each in stage.partitions])

    @property
    def lag_seconds(self) -> float | None:
        return greatest([each.lag_seconds for stage in self.stages for each in stage.partitions])

    @property
    def far_behind(self) -> bool:
        return (self.lag_seconds or 0) > FAR_BEHIND

    @property
    def processes(self) -> list[str]:
        return sorted({process for stage in self.stages for process in stage.processes})


@dataclass
class Status:
    pipelines: list[PipelineReport] = field(default_factory=list)
    sources: list[WorkerReport] = field(default_factory=list)
    chores: list[WorkerReport] = field(default_factory=list)
    processes: list[str] = field(default_factory=list)
    #: Those of pipelines that have left the code included.
    dead_letters: int = 0
    #: Why Kafka could not be asked; empty if it could.
    kafka_error: str = ""

    @property
    def troubled_chores(self) -> list[WorkerReport]:
        return [chore for chore in self.chores if chore.state in TROUBLE]
