"""The consumer loop that every stage shares: assignment, fetching, pausing and status."""

import threading
import time
from collections.abc import Callable
from typing import Any, cast

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from django.db import close_old_connections

from datastreams.dsl.internal import InternalTopic
from datastreams.errors import Unavailable
from datastreams.kafka import clients, cluster
from datastreams.records import Raw
from datastreams.runtime import startup
from datastreams.runtime.assignment import IDLE_SECONDS, SAVE_SECONDS, Assignment
from datastreams.runtime.job import Job
from datastreams.workers import State, Worker

WATCH_SECONDS = 5.0
#: How long calls under way may take to end, before their records go to the next owner.
REBALANCE_SECONDS = 35.0
SHUTDOWN_SECONDS = 5.0
#: Pausing throws away what was fetched ahead, so a short lack of room is just sat out.
PAUSE_AFTER_SECONDS = 1.0


class ConsumerLoop:
    """One consumer's life. It ends at a stop, a pause, a changed topic or any exception."""

    def __init__(
        self,
        worker: Worker,
        job: Job,
        info: cluster.TopicInfo,
        stop: threading.Event,
        paused: Callable[[], bool],
    ) -> None:
        self._worker, self._job, self._info = worker, job, info
        self._stop, self._paused = stop, paused
        self._topic = job.stage.topic.name
        self._consumer = clients.consumer(job.group)
        self._purged: dict[int, int] = {}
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
            while not (self._stop.is_set() or self._paused()) and self._topic_unchanged():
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
        if self.assignment and isinstance(self._job.stage.topic, InternalTopic):
            self._purge(self.assignment)
        try:
            info, self._kafka_trouble = cluster.describe(self._topic), ""
        except Unavailable as error:
            info, self._kafka_trouble = self._info, str(error)
        self._watched_at = time.monotonic() - (WATCH_SECONDS - 1 if self._kafka_trouble else 0)
        return info == self._info

    def _purge(self, assignment: Assignment) -> None:
        """An internal topic keeps its records until they are read, and no longer."""
        read = {s.position.partition: min(s.unfinished, default=s.next) for s in assignment.saved}
        if read != self._purged:
            self._purged = read
            cluster.delete_before(self._topic, read)

    def _report_offsets(self, assignment: Assignment) -> None:
        """A delivery stage never reads these back; they are for tools that show lag."""
        starts = self._starts(assignment)
        moved = [each.offset for each in starts] != [each.offset for each in self._reported]
        if moved and self._job.stage.delivery:
            self._consumer.commit(offsets=starts, asynchronous=True)
            self._reported = starts
