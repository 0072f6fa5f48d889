"""Clears a pipeline's state and internal topics, for a reset."""

import contextlib
import time
from collections.abc import Iterator
from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Now

from datastreams.dsl.internal import InternalTopic
from datastreams.dsl.pipelines import Pipeline
from datastreams.dsl.plan import Stage
from datastreams.errors import Unavailable
from datastreams.kafka import cluster
from datastreams.models import Heartbeat, Parked, Pause, Position, StoreLayout

STOP_SECONDS = 60
_BY = "a reset"


def has_state(pipeline: Pipeline) -> bool:
    return bool(pipeline.stores) or StoreLayout.objects.filter(pipeline=pipeline.name).exists()


def _feeding(pipeline: Pipeline) -> list[Stage]:
    """Return the stages that have state, or write to a topic from which it is built."""
    found: list[Stage] = []
    while more := [
        stage
        for stage in pipeline.stages
        if stage not in found and (stage.stores or any(s.topic in stage.outputs for s in found))
    ]:
        found += more
    return found


def incomplete_inputs(pipeline: Pipeline) -> list[str]:
    """Return the outside topics that state is built from, and that have lost their oldest part."""
    written = [topic for stage in pipeline.stages for topic in stage.outputs]
    names = [stage.topic.name for stage in _feeding(pipeline) if stage.topic not in written]
    return [
        name
        for name in names
        if (info := cluster.describe(name))
        and any(cluster.offsets(name, range(info.partitions), "earliest").values())
    ]


@contextlib.contextmanager
def cleared(pipeline: Pipeline) -> Iterator[None]:
    """Stop the pipeline everywhere and clear it. Move its inputs' positions inside the block.

    If this is cut short the pipeline stays stopped, and running it again finishes the job.
    """
    _, paused_here = Pause.objects.get_or_create(pipeline=pipeline.name, defaults={"by": _BY})
    own_pause = Pause.objects.filter(pipeline=pipeline.name, by=_BY)
    try:
        _wait_until_stopped(pipeline)
    except BaseException:
        if paused_here:
            own_pause.delete()
        raise
    layouts = StoreLayout.objects.filter(pipeline=pipeline.name)
    positions = Position.objects.filter(pipeline=pipeline.name)
    # Those of an earlier graph too.
    read = {*positions.values_list("topic", flat=True), *(s.topic.name for s in pipeline.stages)}
    internal = {name for name in read if InternalTopic.is_named(pipeline.name, name)}
    logs = {row.changelog for row in layouts} | {s.changelog for s in pipeline.stores.values()}
    cluster.delete(internal | logs)
    with transaction.atomic():
        # What was parked on the way into the old state would be counted twice in the new.
        feeding = positions.filter(stage__in=[stage.name for stage in _feeding(pipeline)])
        inner = positions.filter(topic__in=internal)
        Parked.objects.filter(position__in=feeding | inner).delete()
        inner.delete()
        layouts.delete()
        yield
        own_pause.delete()


def _wait_until_stopped(pipeline: Pipeline) -> None:
    fresh = Now() - timedelta(seconds=Heartbeat.STALE)
    at_work = Heartbeat.objects.filter(pipeline=pipeline.name, at__gt=fresh)
    deadline = time.monotonic() + STOP_SECONDS
    while at_work.exclude(reason=Pause.REASON).exists():
        if time.monotonic() > deadline:
            raise Unavailable(f"{pipeline.name} has not stopped, so nothing was cleared.")
        time.sleep(0.2)
