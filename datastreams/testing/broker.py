"""Kafka in memory, as far as a stage can tell."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from confluent_kafka import murmur2

from datastreams.conf import conf
from datastreams.kafka.cluster import Limits
from datastreams.records import Headers, Raw
from datastreams.runtime.transactions import Output, Transactions
from datastreams.state.disk import Disk


@dataclass(frozen=True, slots=True)
class Message:
    _partition: int
    _offset: int
    _key: bytes | None
    _value: bytes | None
    _headers: Headers | None
    _timestamp: int

    def partition(self) -> int:
        return self._partition

    def offset(self) -> int:
        return self._offset

    def key(self) -> bytes | None:
        return self._key

    def value(self) -> bytes | None:
        return self._value

    def headers(self) -> Headers | None:
        return self._headers or None

    def timestamp(self) -> tuple[int, int]:
        return 1, self._timestamp


class Log:
    """One topic."""

    def __init__(self, partitions: int, *, compacted: bool = False) -> None:
        self.partitions: list[list[Message]] = [[] for _ in range(partitions)]
        self.compacted = compacted
        #: Across partitions, in the order written.
        self.records: list[Message] = []

    def append(
        self, key: bytes | None, value: bytes | None, number: int, headers: Headers | None, at: int
    ) -> None:
        if number < 0:
            count = len(self.partitions)
            number = len(self.records) % count if key is None else murmur2(key, count)
        self.records.append(Message(number, len(self.partitions[number]), key, value, headers, at))
        self.partitions[number].append(self.records[-1])


class _Reader:
    def __init__(self, log: Log, starts: Mapping[int, int]) -> None:
        self._log, self.positions = log, dict(starts)

    def read(self) -> list[Raw]:
        starts, partitions = self.positions, self._log.partitions
        self.positions = {number: len(partitions[number]) for number in starts}
        return [raw for number, start in starts.items() for raw in partitions[number][start:]]

    def close(self) -> None:
        self.positions = {}


class MemoryTransactions(Transactions):
    def __init__(
        self, logs: Mapping[str, Log], offsets: dict[int, tuple[int, str]], now: Callable[[], int]
    ) -> None:
        self._logs, self._offsets, self._now = logs, offsets, now

    def limits(self, topic: str) -> Limits:
        return Limits(conf().max_record_bytes, self._logs[topic].compacted)

    def topic_id(self, topic: str) -> str:
        return topic

    def ends(self, topic: str, at: Literal["latest", "uncommitted"]) -> dict[int, int]:
        return dict(enumerate(map(len, self._logs[topic].partitions)))

    def reader(self, topic: str, starts: Mapping[int, int]) -> _Reader:
        return _Reader(self._logs[topic], starts)

    def disk(self, changelog: str) -> Disk:
        return Disk(None)

    def committed(self) -> dict[int, tuple[int, str]]:
        return self._offsets

    def commit(
        self,
        outputs: Sequence[Output],
        offsets: Mapping[int, tuple[int, str]],
        before_commit: Callable[[], None],
    ) -> None:
        before_commit()
        for topic, value, key, number, headers in outputs:
            self._logs[topic].append(key, value, number, headers, self._now())
        self._offsets.update(offsets)

    def close(self) -> None:
        self._offsets = {}
