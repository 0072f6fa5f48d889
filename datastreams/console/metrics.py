"""`/metrics` for Prometheus, worked out when asked, so that pipelines pay nothing per record.

Counters are this process's own. Gauges cover the whole deployment, so every replica gives the same.
"""

import contextlib
from collections.abc import Iterator

from django.db import Error as DatabaseError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from datastreams.console.extents import retentions
from datastreams.console.reports import Status, WorkerReport
from datastreams.console.status import status
from datastreams.errors import Unavailable
from datastreams.runtime import supervisor
from datastreams.web.credentials import credentials_required
from datastreams.workers import State

HELP = {
    "records_total": "Records that a stage of this process has finished.",
    "source_records_total": "Records that a source or chore of this process has sent.",
    "outputs_total": "Records that a stage of this process has given to a topic or sink.",
    "retries_total": "Attempts after a record's first, in this process.",
    "database_up": "Whether the database answered. Without it there are only counters.",
    "kafka_up": "Whether Kafka answered. Without it there is no lag.",
    "pipeline_state": "1 for the state that the pipeline is in.",
    "stage_state": "1 for the state that the stage is in.",
    "source_state": "1 for the state that the source or chore is in.",
    "paused_by_operator": "Whether an operator has paused the pipeline.",
    "parked_records": "Records that are retrying, dead or held.",
    "records_per_second": "Records that the stage finishes each second.",
    "lag_records": "Offsets that the stage has not finished.",
    "lag_seconds": "Age of the oldest record that the stage has not finished.",
    "latency_seconds": "From a recent record's timestamp to its finish.",
    "expiry_seconds": "Time until Kafka may drop the oldest record that is not finished.",
    "expired_records": "Offsets that Kafka dropped before the stage had read them.",
    "restore_records": "Changelog records that a restore has still to read.",
    "store_bytes": "The size of a store on disk, over all replicas.",
    "slot_lag_bytes": "Write-ahead log that the capture has not confirmed.",
    "retained_wal_bytes": "Write-ahead log that PostgreSQL keeps for the capture's slot.",
}

type Figure = tuple[str, float | None, dict[str, str]]


def _states(name: str, state: State, labels: dict[str, str]) -> Iterator[Figure]:
    for each in State:
        yield name, each is state, labels | {"state": each.value}


def _counters() -> Iterator[Figure]:
    running = supervisor.current()
    for worker in running.workers if running else ():
        if not worker.pipeline:
            yield "source_records_total", worker.handled, {"source": worker.name}
            continue
        labels = {"pipeline": worker.pipeline, "stage": worker.name.partition("/")[2]}
        detail = worker.detail()
        yield "records_total", worker.handled, labels
        yield "retries_total", detail.get("retries"), labels
        for output, count in detail.get("outputs", {}).items():
            yield "outputs_total", count, labels | {"output": output}


def _source(source: WorkerReport) -> Iterator[Figure]:
    labels = {"source": source.name}
    yield from _states("source_state", source.state, labels)
    yield "slot_lag_bytes", source.slot_lag_bytes, labels
    yield "retained_wal_bytes", source.retained_wal_bytes, labels


def _pipelines(found: Status) -> Iterator[Figure]:
    kept: dict[str, float] = {}
    if not found.kafka_error:
        topics = {
            s.stage.topic.name for p in found.pipelines for s in p.stages if s.lag is not None
        }
        with contextlib.suppress(Unavailable):
            kept = retentions(topics)
    for pipeline in found.pipelines:
        named = {"pipeline": pipeline.name}
        yield from _states("pipeline_state", pipeline.state, named)
        yield "paused_by_operator", pipeline.paused_by is not None, named
        for state, count in pipeline.parked.items():
            yield "parked_records", count, named | {"state": state}
        for stage in pipeline.stages:
            labels = named | {"stage": stage.stage.name}
            yield from _states("stage_state", stage.state, labels)
            yield "records_per_second", stage.rate, labels
            yield "lag_records", stage.lag, labels
            yield "lag_seconds", stage.lag_seconds, labels
            yield "latency_seconds", stage.latency, labels
            yield "expired_records", sum(each.expired for each in stage.partitions), labels
            yield "restore_records", stage.restore["total"] - stage.restore["done"], labels
            for store, size in stage.stores:
                yield "store_bytes", size, named | {"store": store.name}
            if (retention := kept.get(stage.stage.topic.name)) and stage.lag_seconds is not None:
                yield "expiry_seconds", retention - stage.lag_seconds, labels


def _figures() -> Iterator[Figure]:
    yield from _counters()
    try:
        found = status()
    except DatabaseError:
        yield "database_up", False, {}
        return
    yield "database_up", True, {}
    yield "kafka_up", not found.kafka_error, {}
    yield from _pipelines(found)
    for source in found.sources + found.chores:
        yield from _source(source)


class _Collector(Collector):
    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        for name, value, labels in _figures():
            if value is None:
                continue
            if name not in families:
                kind = "counter" if name.endswith("_total") else "gauge"
                families[name] = Metric(
                    f"datastreams_{name.removesuffix('_total')}", HELP[name], kind
                )
            families[name].add_sample(f"datastreams_{name}", labels, value)
        yield from families.values()
        yield from REGISTRY.collect()


@transaction.non_atomic_requests
@credentials_required
def metrics(request: HttpRequest) -> HttpResponse:
    return HttpResponse(generate_latest(_Collector()), content_type=CONTENT_TYPE_LATEST)
