"""Pauses and resumes. Every process obeys within a heartbeat, and after a restart."""

from django.db import transaction

from datastreams.console.audit import Operator
from datastreams.dsl.pipelines import Pipeline
from datastreams.models import Pause


@transaction.atomic
def pause(pipeline: Pipeline, by: Operator) -> str:
    """Return what happened, in a sentence."""
    _, created = Pause.objects.get_or_create(pipeline=pipeline.name, defaults={"by": by.name})
    if not created:
        return f"The pipeline {pipeline.name} was already paused."
    by.did("Pause", pipeline.name)
    return f"Paused {pipeline.name}. It stays paused through restarts, until you resume it."


@transaction.atomic
def resume(pipeline: Pipeline, by: Operator) -> str:
    """Return what happened, in a sentence."""
    deleted, _ = Pause.objects.filter(pipeline=pipeline.name).delete()
    if not deleted:
        return f"No operator has paused {pipeline.name}. If it has stopped, its status says why."
    by.did("Resume", pipeline.name)
    return f"Resumed {pipeline.name}."
