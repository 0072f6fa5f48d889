"""The consumer loop that every stage shares: assignment, fetching, pausing and status."""

import threading
import time
from typing import Any, cast

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from django.db import close_old_connections

from datastreams.dsl.pipelines import Pipeline
from datastreams.dsl.plan import Stage
from datastreams.errors import Unavailable
from datastreams.kafka import clients, cluster
from datastreams.models import Pause
from datastreams.records import Raw
from datastreams.runtime import startup
from datastreams.runtime.assignment import IDLE_SECONDS, SAVE_SECONDS, Assignment
from datastreams.runtime.job import Job
from datastreams.runtime.ledger import Ledger
from datastreams.workers import State, Worker

WATCH_SECONDS = 5.0
#: How long calls under way may take to end, before their records go to the next owner.
REBALANCE_SECONDS = 35.0
SHUTDOWN_SECONDS = 5.0
#: Pausing throws away what was fetched ahead, so a short lack of room is just sat out.
PAUSE_AFTER_SECONDS = 1.0


class StageWorker(Worker):
    def __init__(self, pipeline: Pipeline, stage: Stage) -> None:
        super().__init__(f"{pipeline.name}/{stage.name}", pipeline=pipeline.name)
        self.job = Job(pipeline, stage, Ledger(pipeline.name, stage.name))
        #: The operator's wish, kept up to date by the heartbeat.
        self.paused = False
        self._session: _Session | None = None

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            info = startup.prepare(self.job)
            self.ready.set()
            self.paused = Pause.objects.filter(pipeline=self.pipeline).exists()
            close_old_connections()
            while self.paused and not stop.is_set():
                self.report(State.PAUSED, "An operator has paused it.")
                stop.wait(0.25)
            if not stop.is_set():
                self._session = _Session(self, info, stop)
                try:
                    self._session.run()
                finally:
                    self._session = None

    def detail(self) -> dict[str, Any]:
        stats, assignment = self.job.stats, self._session and self._session.assignment
        return {
            "partitions": [],
            "outputs": dict(stats.outputs),
            "retries": stats.retries,
            "latency": stats.latency,
            "errors": list(stats.errors),
        } | (assignment.detail() if assignment else {})


class _Session:
    """One consumer's life. It ends at a stop, a pause, a changed topic or any exception."""

    def __init__(self, worker: StageWorker, info: cluster.TopicInfo, stop: threading.Event) -> None:
        self._worker, self._job, self._info, self._stop = worker, worker.job, info, stop
        self._topic = worker.job.stage.topic.name
        self._consumer = clients.consumer(worker.job.group)
        self.assignment: Assignment | None = None
        self._joined = self._fetch_paused = False
        self._kafka_trouble = ""
        self._reported: list[TopicPartition] = []
        self._polled_at = self._watched_at = self._reported_at = time.monotonic()

    def run(self) -> None:
        consumer = self._consumer
        try:
            consumer.subscribe(
                [self._topic], on_assign=self._assign, on_revoke=self._revoke, on_lost=self._drop
            )
            while not (self._stop.is_set() or self._worker.paused) and self._topic_unchanged():
                self._turn()
            self._revoke()
        finally:
            self._drop()
            consumer.close()

    def _assign(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        self._joined = True
        if places:
            numbers = [place.partition for place in places]
            self.assignment = startup.start(self._job, self._info, consumer, numbers)
            consumer.assign(self._starts(self.assignment))
            consumer.resume(places)  # a pause outlives an assignment
            self._fetch_paused = False

    def _starts(self, assignment: Assignment) -> list[TopicPartition]:
        owned = assignment.partitions.values()
        return [TopicPartition(self._topic, each.number, each.start) for each in owned]

    def _revoke(self, *_: object) -> None:
        deadline = time.monotonic() + REBALANCE_SECONDS

        def keep_waiting() -> bool:
            nonlocal deadline
            if self._stop.is_set():
                deadline = min(deadline, time.monotonic() + SHUTDOWN_SECONDS)
            return time.monotonic() < deadline

        try:
            if self.assignment:
                self.assignment.finish(keep_waiting)
                self._report_offsets(self.assignment)
        finally:
            self._drop()

    def _drop(self, *_: object) -> None:
        assignment, self.assignment = self.assignment, None
        if assignment:
            assignment.close()

    def _turn(self) -> None:
        assignment = self.assignment
        if assignment is None:
            if self._kafka_trouble:
                self._worker.report(State.WAITING, self._kafka_trouble)
            elif self._joined:
                self._worker.report(State.STANDBY, "Other replicas have all the partitions.")
            self._joined = False
            self._fetch(IDLE_SECONDS / 4)
            return
        self._joined = False
        wait = min(assignment.step(), IDLE_SECONDS)
        self._worker.handled = self._job.stats.handled
        trouble = self._kafka_trouble
        self._worker.report(*((State.WAITING, trouble) if trouble else assignment.status()))
        now = time.monotonic()
        if now >= self._reported_at + SAVE_SECONDS:
            self._reported_at = now
            self._report_offsets(assignment)
        close_old_connections()
        if assignment.has_room():
            self._set_fetch_paused(False)
            self._fetch(wait)
            return
        if now >= self._polled_at + PAUSE_AFTER_SECONDS:
            self._set_fetch_paused(True)
            self._fetch(0)  # to stay in the group
        if wait:
            assignment.wait(wait, self._stop.wait)

    def _set_fetch_paused(self, paused: bool) -> None:
        if paused != self._fetch_paused:
            self._fetch_paused = paused
            (self._consumer.pause if paused else self._consumer.resume)(self._consumer.assignment())

    def _fetch(self, wait: float) -> None:
        # consume() would wait for a full batch, so poll() waits and consume() takes what is there.
        first = self._consumer.poll(wait)
        self._polled_at = time.monotonic()
        if first is None:
            return
        current = self.assignment
        messages = [first, *self._consumer.consume(current.appetite - 1 if current else 0, 0)]
        if self.assignment is None:
            return
        if self.assignment is not current:
            # A rebalance fell inside the batch, so some of it is from before: read it all again.
            self._consumer.assign(self._starts(self.assignment))
            return
        records = [message for message in messages if message.error() is None]
        if records:
            self.assignment.add(cast("list[Raw]", records))
        if len(records) < len(messages):
            for message in messages:
                self._on_event(self.assignment, message)

    def _on_event(self, assignment: Assignment, message: Message[Any, Any]) -> None:
        error = message.error()
        if error is None:
            return
        if error.code() == KafkaError._PARTITION_EOF:
            end = cast("Raw", message)
            assignment.reach(end.partition(), end.offset())
        else:
            with cluster.asking_kafka():
                raise KafkaException(error)

    def _topic_unchanged(self) -> bool:
        """Look now and then whether the topic was deleted, made anew or given more partitions."""
        if time.monotonic() < self._watched_at + WATCH_SECONDS:
            return True
        try:
            info, self._kafka_trouble = cluster.describe(self._topic), ""
        except Unavailable as error:
            info, self._kafka_trouble = self._info, str(error)
        self._watched_at = time.monotonic() - (WATCH_SECONDS - 1 if self._kafka_trouble else 0)
        return info == self._info

    def _report_offsets(self, assignment: Assignment) -> None:
        """A delivery stage never reads these back; they are for tools that show lag."""
        starts = self._starts(assignment)
        moved = [each.offset for each in starts] != [each.offset for each in self._reported]
        if moved and self._job.stage.delivery:
            self._consumer.commit(offsets=starts, asynchronous=True)
            self._reported = starts
