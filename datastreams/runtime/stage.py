"""A stage as a worker: it obeys pauses, makes its topics, and runs the consumer loop."""

import threading
from typing import Any

from django.db import close_old_connections

from datastreams.dsl.pipelines import Pipeline
from datastreams.dsl.plan import Stage
from datastreams.models import Pause
from datastreams.runtime import startup
from datastreams.runtime.guard import prepare_stores
from datastreams.runtime.job import Job
from datastreams.runtime.ledger import Ledger
from datastreams.runtime.loop import ConsumerLoop
from datastreams.workers import State, Worker


class StageWorker(Worker):
    def __init__(self, pipeline: Pipeline, stage: Stage) -> None:
        super().__init__(f"{pipeline.name}/{stage.name}", pipeline=pipeline.name)
        self.job = Job(pipeline, stage, Ledger(pipeline.name, stage.name))
        #: The operator's wish, kept up to date by the heartbeat.
        self.paused = False
        self._loop: ConsumerLoop | None = None

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self.paused = Pause.objects.filter(pipeline=self.pipeline).exists()
            close_old_connections()
            if self.paused:
                self._sit_out_pause(stop)
                continue
            if self.state is State.PAUSED and self.reason == Pause.REASON:
                self.report(State.STARTING)
            info = startup.make_topics(self.job)
            try:
                prepare_stores(self.job.pipeline)
            finally:
                self.ready.set()
            close_old_connections()
            self._loop = ConsumerLoop(self, self.job, info, stop, lambda: self.paused)
            try:
                self._loop.run()
            finally:
                self._loop = None

    def _sit_out_pause(self, stop: threading.Event) -> None:
        self.ready.set()
        self.report(State.PAUSED, Pause.REASON)
        while self.paused and not stop.wait(0.25):
            continue

    def detail(self) -> dict[str, Any]:
        stats, assignment = self.job.stats, self._loop and self._loop.assignment
        return {
            "partitions": [],
            "outputs": dict(stats.outputs),
            "retries": stats.retries,
            "latency": stats.latency,
            "errors": list(stats.errors),
        } | (assignment.detail() if assignment else {})
