"""The test driver's methods on real Kafka, so that one suite can run on both."""

import contextlib
import time
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from datastreams import lookup
from datastreams.kafka import clients, cluster
from datastreams.models import Parked, Position
from tests.support.kafka import read
from tests.support.running import running
from tests.support.waiting import eventually

START = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=2)


def at(seconds):
    return START + timedelta(seconds=seconds)


class Live:
    def __init__(self, pipeline):
        self._pipeline, self._holding = pipeline, False
        self._producer = clients.producer()
        self._stack = contextlib.ExitStack()
        self._start()

    def _start(self):
        self.supervisor = self._stack.enter_context(running(self._pipeline))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def send(self, topic, key, value, *, at=None, partition=-1):
        _, key, value, _ = topic.encode(key, value)
        timestamp = round(at.timestamp() * 1000) if at else 0
        self._producer.produce(topic.name, value, key, partition, timestamp=timestamp)
        self.settle()

    @contextlib.contextmanager
    def backlog(self):
        self._stack.close()
        self._holding = True
        yield
        self._holding = False
        assert self._producer.flush(30) == 0
        self._start()
        self.settle()

    def crash(self):
        """A stop that saves nothing."""
        for worker in self.supervisor.workers:
            if worker.pipeline and worker._loop:
                worker._loop._revoke = worker._loop._drop
        self._stack.close()
        self._start()

    def _ends(self, topic):
        return cluster.offsets(topic.name, range(topic.ensure().partitions), "uncommitted")

    def _is_still(self):
        """Each stage has finished all of its input, in one sweep from the sources onwards."""
        ends = [self._ends(stage.topic) for stage in self._pipeline.stages]
        for stage, wanted in zip(self._pipeline.stages, ends, strict=True):
            [worker] = (w for w in self.supervisor.workers if w.name.endswith(f"/{stage.name}"))
            assignment = worker._loop and worker._loop.assignment
            if not assignment or worker.state != "running":
                return False
            if stage.delivery:
                saved = Position.objects.filter(stage=stage.name, unfinished=[])
                reached = dict(saved.values_list("partition", "next_offset"))
            else:
                reached = assignment._committed
            if reached != wanted or getattr(assignment, "_firing", False):
                return False
        time.sleep(0.05)
        return ends == [self._ends(stage.topic) for stage in self._pipeline.stages]

    def settle(self):
        if not self._holding:
            assert self._producer.flush(30) == 0
            eventually(self._is_still, timeout=90)

    def read(self, topic):
        return [
            tuple(
                None if data is None else format.decode(data)
                for format, data in ((topic.key, record.key()), (topic.value, record.value()))
            )
            for record in read(topic.name)
        ]

    def table(self, topic):
        return {key: value for key, value in dict(self.read(topic)).items() if value is not None}

    def lookup(self, store, key):
        return lookup(self._pipeline, store, key, timeout=60)

    @property
    def dead_letters(self):
        return list(Parked.objects.filter(state="dead").order_by("pk"))

    def replay(self):
        Parked.objects.filter(state="dead").update(state="retrying", due_at=timezone.now())
        eventually(lambda: not Parked.objects.exclude(state="dead").exists())
        self.settle()
