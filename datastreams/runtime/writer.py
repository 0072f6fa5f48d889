"""The delivery stage of a database sink: one writer, whose position commits with its rows."""

from collections.abc import Callable, Sequence
from typing import Any

from datastreams.records import Raw, Record
from datastreams.runtime.failures import USER_ERRORS, Kind, sort
from datastreams.runtime.fuse import RecordMaker
from datastreams.runtime.inorder import InOrder
from datastreams.runtime.job import Job
from datastreams.runtime.partition import Partition
from datastreams.sinks.base import DatabaseSink

type Item = tuple[Raw, list[Record[Any, Any]]]


class Writer(InOrder):
    def __init__(
        self,
        job: Job,
        partitions: Sequence[Partition],
        sink: DatabaseSink[Any, Any],
        all_partitions: int,
    ) -> None:
        super().__init__(job, partitions)
        self.appetite = sink.batch_size
        self._sink = sink
        self._maker = RecordMaker(job, self.partitions)
        self._pace = self.pace(all_partitions)

    def step(self) -> float:
        self.advance()
        self.keep_up()
        self.feed_replays()
        if not self.pending:
            return self.idle_wait()
        if self._pace is None:
            return self.run_chunk(self._sink.batch_size)
        return self._pace.delay() or self.run_chunk(max(1, int(self._pace.rate / 10)))

    def process(self, chunk: list[Raw]) -> None:
        items = self._prepare(chunk)
        with self.job.ledger.atomic():
            self.put_back([raw for raw, _ in self._write(items)])
            self.parking.note_successes(self.gate.successes)
            self.advance()
            self.save()

    def _prepare(self, chunk: list[Raw]) -> list[Item]:
        """Run the steps. They may be slow, so this is outside the transaction."""
        items, parking, records = [], self.parking, self._maker.records
        for index, raw in enumerate(chunk):
            if parking.count and parking.intercepts(raw):
                continue
            try:
                items.append((raw, records(raw)))
            except USER_ERRORS as error:
                if items and items[-1][0] is chunk[index - 1]:
                    self.gate.succeeded()  # the steps work for others, so this is no outage
                parked = self.fail(raw, error, self._maker.context.step)
                if self.gate.closed:
                    self.put_back(chunk[index + parked :])
                    break
        return items

    def _write(self, items: list[Item]) -> list[Item]:
        """Write the items, halving them to find any at fault. Return those that must wait."""
        if self.parking.count:
            items = [item for item in items if not self.parking.intercepts(item[0])]
        records = [record for _, made in items for record in made]
        try:
            if records:
                with self.job.ledger.savepoint():
                    self._sink.write(records)
        except USER_ERRORS as error:
            failed: BaseException = error
        else:
            self._finish(items, len(records))
            return []
        if len(items) == 1 or sort(failed, self.job.pipeline.retry) is Kind.UNAVAILABLE:
            return [] if self.fail(items[0][0], failed, str(self._sink)) else items
        first, second = items[: len(items) // 2], items[len(items) // 2 :]
        waiting = self._write(first)
        return waiting + (second if self.gate.closed else self._write(second))

    def _finish(self, items: list[Item], written: int) -> None:
        if items:
            self.gate.passed(written, str(self._sink))
        if self._pace:
            self._pace.spend(written)
        if self.parking.count:
            for raw, _ in items:
                self.parking.finish(raw)
        self.job.stats.handled += len(items)
        self.job.stats.outputs[str(self._sink)] += written

    def finish(self, keep_waiting: Callable[[], bool]) -> None:
        self.advance()
        self.save()
