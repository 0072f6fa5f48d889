"""Runs one real stage over topics in memory, a turn at a time."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from datastreams.records import Record
from datastreams.runtime.assignment import Assignment
from datastreams.runtime.delivery import Delivery
from datastreams.runtime.job import Job
from datastreams.runtime.startup import assemble
from datastreams.sinks.base import FunctionSink
from datastreams.testing.broker import Log, MemoryTransactions


class Replica:
    def __init__(
        self, job: Job, logs: Mapping[str, Log], now: Callable[[], int], *, real_sink: bool
    ) -> None:
        self.delivered: list[Record[Any, Any]] = []
        if delivery := job.stage.delivery:
            if real_sink:
                delivery.sink.open()
            else:
                keep = FunctionSink[Any, Any](self.delivered.append, delete=self.delivered.append)
                delivery = replace(delivery, sink=keep)
            job = replace(job, stage=replace(job.stage, delivery=replace(delivery, rate=None)))
        self.job, self._logs, self._now = job, logs, now
        self._log = logs[job.stage.topic.name]
        self._offsets = dict.fromkeys(range(len(self._log.partitions)), (-1, ""))
        self.start()

    def start(self) -> None:
        topic, count = self.job.stage.topic.name, len(self._log.partitions)
        partitions = self.job.ledger.claim(topic, topic, dict.fromkeys(range(count), 0))
        self.assignment: Assignment = assemble(
            self.job,
            partitions,
            count,
            lambda: MemoryTransactions(self._logs, self._offsets, self._now),
            threads=0,
        )
        self._read = {each.number: each.start for each in self.assignment.partitions.values()}

    def turn(self, limit: int | None = None, only: int | None = None) -> None:
        """Take up to `limit` records of each partition, or of `only` that one, and run them."""
        assignment = self.assignment
        for number, records in enumerate(self._log.partitions):
            start = self._read[number]
            if only in (None, number) and start < len(records) and assignment.has_room():
                taken = records[start:][:limit]
                self._read[number] += len(taken)
                assignment.add(taken)
                self._work()
        self._work()

    def _work(self) -> None:
        assignment, wait = self.assignment, 0.0
        while not wait:
            wait = assignment.step()
            while isinstance(assignment, Delivery) and assignment.pool.run_here():
                wait = 0
