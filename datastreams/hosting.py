"""Chooses the workers that one process runs."""

from collections.abc import Sequence

from django.core.exceptions import ImproperlyConfigured

from datastreams import registry
from datastreams.conf import conf
from datastreams.console.sampler import Sampler
from datastreams.dsl.pipelines import Pipeline
from datastreams.kafka import clients
from datastreams.outbox import Relay
from datastreams.runtime.announcer import Announcer
from datastreams.runtime.stage import StageWorker
from datastreams.runtime.supervisor import Supervisor
from datastreams.workers import Worker


def stage_workers(pipelines: Sequence[Pipeline]) -> list[Worker]:
    """Raises `ImproperlyConfigured` if a sink lacks a setting."""
    workers: list[Worker] = []
    for pipeline in pipelines:
        try:
            for stage in pipeline.stages:
                if stage.delivery:
                    stage.delivery.sink.open()
                workers.append(StageWorker(pipeline, stage))
        except ImproperlyConfigured as error:
            raise ImproperlyConfigured(f"{pipeline.name} cannot start: {error}") from error
    return [*workers, Announcer(pipelines)]


def host(only: Sequence[str] | None = None) -> Supervisor:
    """Return a supervisor, not yet started, for the named pipelines and the sources they read."""
    clients.check_address()
    if only is None:
        pipelines, sources = registry.pipelines, registry.sources
    else:
        pipelines = [registry.find_pipeline(name) for name in dict.fromkeys(only)]
        read = {stage.topic.name for pipeline in pipelines for stage in pipeline.stages}
        sources = [s for s in registry.sources if any(topic.name in read for topic in s.topics)]
    relays = [Relay(alias) for alias in conf().outbox_databases]
    return Supervisor([*sources, *stage_workers(pipelines), *relays, Sampler()])
