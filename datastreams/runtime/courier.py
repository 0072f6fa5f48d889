"""One thread's way through the steps and into a sink."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from datastreams.dsl.pipelines import Retry
from datastreams.records import Raw, Record
from datastreams.runtime.failures import USER_ERRORS, Kind, sort
from datastreams.runtime.fuse import RecordMaker
from datastreams.sinks.base import BatchSink, Sink

#: How many records the sink took, or an error and its step.
type Result = int | tuple[BaseException, str]


class HandBack(BaseException):
    """The stage is stopping: the record stays unfinished, for the next owner."""


class Courier:
    def __init__(
        self,
        maker: RecordMaker,
        sink: Sink[Any, Any] | BatchSink[Any, Any],
        retry: Retry,
        batch_size: int,
        before_call: Callable[[int], None],
    ) -> None:
        self._maker, self._sink, self._retry, self._before_call = maker, sink, retry, before_call
        self.batch_size = batch_size
        self.label = str(sink)

    def deliver(self, raws: Sequence[Raw]) -> list[Result]:
        """The records have different keys."""
        if isinstance(self._sink, Sink):
            return [self._deliver_one(self._sink, raws[0])]
        results: list[Result] = []
        left: dict[int, list[Record[Any, Any]]] = {}
        for index, raw in enumerate(raws):
            try:
                left[index] = self._maker.records(raw)
                results.append(len(left[index]))
            except USER_ERRORS as error:
                results.append((error, self._maker.context.step))
        # A record with several outputs sends them in successive batches, to keep their order.
        while left := {index: records for index, records in left.items() if records}:
            indexes = list(left)
            errors = self._send_batch(self._sink, [left[index].pop(0) for index in indexes])
            for place, refusal in errors.items():
                results[indexes[place]] = (refusal, self.label)
                del left[indexes[place]]
        return results

    def _deliver_one(self, sink: Sink[Any, Any], raw: Raw) -> Result:
        try:
            records = self._maker.records(raw)
            self._maker.context.step = self.label
            for record in records:
                self._before_call(1)
                if record.value is None:
                    sink.delete(record)
                else:
                    sink.send(record)
        except USER_ERRORS as error:
            return error, self._maker.context.step
        return len(records)

    def _send_batch(
        self, sink: BatchSink[Any, Any], records: list[Record[Any, Any]]
    ) -> Mapping[int, BaseException]:
        self._before_call(len(records))
        try:
            return {range(len(records))[i]: error for i, error in sink.send_batch(records).items()}
        except USER_ERRORS as error:
            outage = sort(error, self._retry) in (Kind.UNAVAILABLE, Kind.DOUBTFUL)
            if outage or len(records) == 1:
                return dict.fromkeys(range(len(records)), error)
        half = len(records) // 2
        first = self._send_batch(sink, records[:half])
        second = self._send_batch(sink, records[half:])
        return {**first, **{half + place: error for place, error in second.items()}}
