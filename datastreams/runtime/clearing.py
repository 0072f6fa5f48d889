"""Clears a pipeline's state and internal topics, for a reset."""

import contextlib
import time
from collections.abc import Iterator
from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Now

from datastreams.dsl.internal import InternalTopic
from datastreams.dsl.pipelines import Pipeline
from datastreams.errors import Unavailable
from datastreams.kafka import cluster
from datastreams.models import Heartbeat, Parked, Pause, Position, StoreLayout

STOP_SECONDS = 60


def has_state(pipeline: Pipeline) -> bool:
    return bool(pipeline.stores) or StoreLayout.objects.filter(pipeline=pipeline.name).exists()


def incomplete_inputs(pipeline: Pipeline) -> list[str]:
    """Return the topics that feed state and have lost their oldest records."""
    names = []
    for stage in pipeline.stages:
        topic = stage.topic
        feeds = stage.stores or any(isinstance(each, InternalTopic) for each in stage.outputs)
        if (
            feeds
            and not isinstance(topic, InternalTopic)
            and (info := cluster.describe(topic.name))
        ):
            starts = cluster.offsets(topic.name, range(info.partitions), "earliest")
            if any(starts.values()):
                names.append(topic.name)
    return names


@contextlib.contextmanager
def cleared(pipeline: Pipeline) -> Iterator[None]:
    """Stop the pipeline everywhere and clear it. Move its inputs' positions inside the block.

    If this is cut short the pipeline stays stopped, and running it again finishes the job.
    """
    _, paused_here = Pause.objects.get_or_create(pipeline=pipeline.name, defaults={"by": "reset"})
    try:
        _wait_until_stopped(pipeline)
        layouts = StoreLayout.objects.filter(pipeline=pipeline.name)
        inputs = [s.topic.name for s in pipeline.stages if not isinstance(s.topic, InternalTopic)]
        inner = Position.objects.filter(pipeline=pipeline.name).exclude(topic__in=inputs)
        inner = inner.filter(topic__startswith=InternalTopic.prefix(pipeline.name))
        cluster.delete(
            {
                *layouts.values_list("changelog", flat=True),
                *(spec.changelog for spec in pipeline.stores.values()),
                *inner.values_list("topic", flat=True),
                *(s.topic.name for s in pipeline.stages if isinstance(s.topic, InternalTopic)),
            }
        )
        with transaction.atomic():
            # What was parked on the way into the old state would be counted twice in the new.
            feeding = [stage.name for stage in pipeline.stages if not stage.delivery]
            Parked.objects.filter(pipeline=pipeline.name, position__stage__in=feeding).delete()
            Parked.objects.filter(position__in=inner).delete()
            inner.delete()
            layouts.delete()
            yield
    finally:
        if paused_here:
            Pause.objects.filter(pipeline=pipeline.name).delete()


def _wait_until_stopped(pipeline: Pipeline) -> None:
    fresh = Now() - timedelta(seconds=Heartbeat.STALE)
    at_work = Heartbeat.objects.filter(pipeline=pipeline.name, at__gt=fresh)
    deadline = time.monotonic() + STOP_SECONDS
    while at_work.exclude(reason=Pause.REASON).exists():
        if time.monotonic() > deadline:
            raise Unavailable(f"{pipeline.name} has not stopped, so nothing was cleared.")
        time.sleep(0.2)
