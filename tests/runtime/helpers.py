import threading

from django.utils import timezone

from datastreams import Retry, pipeline
from datastreams.kafka import cluster
from datastreams.kafka.clients import admin
from datastreams.models import Parked, Position
from tests.support.kafka import produce
from tests.support.waiting import eventually

QUICK = Retry(delay=0.05, max_outage_delay=0.3)


def send(topic, *values):
    """A value's key is its first letter."""
    topic.ensure()
    produce(topic.name, [(value[0].encode(), value.encode()) for value in values])


def deliver(topic, sink, *, rate=None, **options):
    declare = pipeline(topic.name, **{"retry": QUICK} | options)
    return declare(lambda flow: flow.stream(topic).to(sink, rate=rate))


class Script:
    """A sink that notes each attempt. `errors[value]` is raised, or a list of them in turn."""

    def __init__(self, **errors):
        self.errors = errors
        self.tried, self.done, self.records = [], [], []
        self._lock = threading.Lock()

    def __call__(self, record):
        with self._lock:
            self.tried.append(record.value)
            self.records.append(record)
            error = self.errors.get(record.value, self.errors.get("all"))
            if isinstance(error, list):
                error = error.pop(0) if error else None
            if error:
                raise error
            self.done.append(record.value)


def parked():
    return [(bytes(row.value).decode(), row.state) for row in Parked.objects.order_by("sequence")]


def replay(**which):
    dead = Parked.objects.filter(state="dead", **which)
    assert dead.update(state="retrying", attempts=0, due_at=timezone.now())


def discard(**which):
    assert Parked.objects.filter(**which).update(state="discarded", due_at=timezone.now())


def caught_up(topic):
    count = topic.ensure().partitions
    saved = Position.objects.filter(topic=topic.name, unfinished=[])
    ends = cluster.offsets(topic.name, range(count), "latest")
    return dict(saved.values_list("partition", "next_offset")) == ends


def stage(supervisor):
    return next(worker for worker in supervisor.workers if worker.pipeline)


def delete_topic(topic):
    admin().delete_topics([topic.name])[topic.name].result()
    eventually(lambda: cluster.describe(topic.name) is None)
