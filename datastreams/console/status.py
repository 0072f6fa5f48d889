"""Gathers the state of every pipeline and source, over all processes, from any process."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from django.core.exceptions import ImproperlyConfigured
from django.db.models import Count
from django.db.models.functions import Now

from datastreams import registry
from datastreams.console import lag
from datastreams.console.extents import Extent, extents
from datastreams.console.reports import (
    PARKED,
    TROUBLE,
    PipelineReport,
    StageReport,
    Status,
    WorkerReport,
    worst,
)
from datastreams.dsl.pipelines import Pipeline
from datastreams.dsl.plan import Stage
from datastreams.errors import DefinitionError, Unavailable
from datastreams.models import Heartbeat, Parked, Pause, Position
from datastreams.workers import State

NOT_RUNNING = "No process is running it."


def stages_of(pipeline: Pipeline) -> tuple[Stage, ...]:
    """A pipeline with a mistake has no stages, and does not take the console down with it."""
    try:
        return pipeline.stages
    except DefinitionError:
        return ()


def is_entry(pipeline: Pipeline, stage: Stage) -> bool:
    return not any(stage.topic in other.outputs for other in pipeline.stages)


def live_beats() -> defaultdict[str, list[Heartbeat]]:
    fresh = Heartbeat.objects.filter(at__gt=Now() - timedelta(seconds=Heartbeat.STALE))
    beats = defaultdict(list)
    for beat in fresh.order_by("process"):
        beats[beat.worker].append(beat)
    return beats


def _state(beats: Sequence[Heartbeat]) -> tuple[State, str]:
    if not beats:
        return State.DOWN, NOT_RUNNING
    return State(worst(beats).state), worst(beats).reason


def _worker(name: str, beats: list[Heartbeat]) -> WorkerReport:
    state, reason = _state(beats)
    return WorkerReport(name=name, state=state, reason=reason, beats=beats)


class _Facts:
    """What the database and Kafka say now, each asked once."""

    def __init__(self) -> None:
        self.beats = live_beats()
        self.pauses = dict(Pause.objects.values_list("pipeline", "by"))
        self.positions: defaultdict[tuple[str, str], list[Position]] = defaultdict(list)
        for position in Position.objects.order_by("partition"):
            self.positions[position.pipeline, position.stage].append(position)
        counts = Parked.objects.values_list("pipeline", "state").annotate(count=Count("*"))
        self.parked = {(pipeline, state): count for pipeline, state, count in counts}
        self.extents: dict[str, Extent] = {}

    def stage(self, pipeline: Pipeline, stage: Stage) -> StageReport:
        name, topic = f"{pipeline.name}/{stage.name}", stage.topic.name
        beats = self.beats[name]
        partitions = lag.partitions(
            topic,
            self.extents.get(topic),
            self.positions[pipeline.name, stage.name],
            from_now=pipeline.start == "now",
        )
        # The newest claim wins: a process that has just died still has its row.
        claims = sorted(beats, key=lambda beat: beat.at)
        owners = {n: beat.process for beat in claims for n in beat.detail.get("partitions", ())}
        for partition in partitions:
            partition.owner = owners.get(partition.number, "")
        state, reason = _state(beats)
        report = StageReport(
            name=name,
            state=state,
            reason=reason,
            beats=beats,
            stage=stage,
            partitions=partitions,
            entry=is_entry(pipeline, stage),
        )
        if state is State.RESTORING and (restore := report.restore):
            report.reason += f" {restore['done']:,} of {restore['total']:,} records are done."
        return report

    def pipeline(self, pipeline: Pipeline) -> PipelineReport:
        try:
            stages = [self.stage(pipeline, stage) for stage in pipeline.stages]
            state, reason = worst(stages).state, worst(stages).reason
        except DefinitionError as error:
            stages, state, reason = [], State.DOWN, str(error)
        read = {report.stage.topic for report in stages}
        for source in registry.sources:
            fed = _worker(source.name, self.beats[source.name])
            if state not in TROUBLE and fed.state in TROUBLE and read.intersection(source.topics):
                state, reason = fed.state, f"Its source {fed.name} is {fed.state}: {fed.reason}"
        paused_by = self.pauses.get(pipeline.name)
        if paused_by is not None and state is not State.DOWN:
            state, reason = State.PAUSED, f"Paused by {paused_by or 'an operator'}."
        return PipelineReport(
            name=pipeline.name,
            state=state,
            reason=reason,
            stages=stages,
            parked={each: self.parked.get((pipeline.name, each), 0) for each in PARKED},
            paused_by=paused_by,
        )


def status(pipelines: Sequence[Pipeline] | None = None, *, ages: bool = True) -> Status:
    """Works while Kafka is down. `ages` reads a record from each partition that is behind."""
    if pipelines is None:
        pipelines = sorted(registry.pipelines, key=lambda pipeline: pipeline.name)
    facts, found = _Facts(), Status()
    try:
        facts.extents = extents([s.topic.name for each in pipelines for s in stages_of(each)])
    except (Unavailable, ImproperlyConfigured) as error:
        found.kafka_error = str(error)
    found.pipelines = [facts.pipeline(pipeline) for pipeline in pipelines]
    if ages:
        try:
            lag.add_ages([p for each in found.pipelines for s in each.stages for p in s.partitions])
        except Unavailable as error:
            found.kafka_error = str(error)
    found.processes = sorted({beat.process for each in facts.beats.values() for beat in each})
    found.dead_letters = sum(n for (_, state), n in facts.parked.items() if state == "dead")
    sources = [source.name for source in registry.sources]
    found.sources = [_worker(name, facts.beats[name]) for name in sources]
    found.chores = [
        _worker(name, beats)
        for name, beats in sorted(facts.beats.items())
        if beats and not beats[0].pipeline and name not in sources
    ]
    return found
