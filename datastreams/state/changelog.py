"""Brings a store's local file up to the end of its changelog."""

import uuid
from collections.abc import Callable, Mapping
from typing import Any, Protocol, cast

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from datastreams.kafka import clients, cluster
from datastreams.records import Raw
from datastreams.state.disk import TOMBSTONE_DAYS, Disk, prefix

CONFIG = {"cleanup.policy": "compact", "delete.retention.ms": str(TOMBSTONE_DAYS * 86_400_000)}
_BATCH_RECORDS = 100_000
_BATCH_BYTES = 8 * 2**20


class Reader(Protocol):
    #: For each partition, the offset up to which all committed records have been returned.
    positions: dict[int, int]

    def read(self) -> list[Raw]:
        """Waits briefly."""

    def close(self) -> None: ...


class KafkaReader:
    def __init__(self, topic: str, starts: Mapping[int, int]) -> None:
        self.positions = dict(starts)
        # Compaction may have moved the start; what it removed has newer values further on.
        options = {"auto.offset.reset": "earliest", "fetch.wait.max.ms": 100}
        self._consumer = clients.consumer(f"restore.{uuid.uuid4().hex}", options)
        self._consumer.assign([TopicPartition(topic, n, offset) for n, offset in starts.items()])

    def read(self) -> list[Raw]:
        first = self._consumer.poll(0.1)
        messages: list[Any] = [] if first is None else [first, *self._consumer.consume(5000, 0)]
        records = [message for message in messages if message.error() is None]
        for message in {each.partition(): each for each in messages}.values():
            error = message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                with cluster.asking_kafka():
                    raise KafkaException(error)
            self.positions[message.partition()] = message.offset() + (error is None)
        return cast("list[Raw]", records)

    def close(self) -> None:
        self._consumer.close()


class Restore:
    """`ends` are as read_uncommitted sees them.

    The committed end would stop at a dead replica's open transaction, and miss later commits.
    """

    def __init__(
        self,
        disk: Disk,
        topic_id: str,
        ends: Mapping[int, int],
        open_reader: Callable[[Mapping[int, int]], Reader],
    ) -> None:
        self._disk, self._topic_id, self._ends, self._open = disk, topic_id, ends, open_reader
        self._positions = disk.resume(topic_id, ends)
        self._reader: Reader | None = None
        self._entries: dict[bytes, bytes | None] = {}
        self._bytes = 0
        self.total = self.left

    @property
    def left(self) -> int:
        """In offsets."""
        return sum(max(0, end - self._positions[number]) for number, end in self._ends.items())

    def step(self) -> None:
        """Read a little. Once nothing is left, the file has it all."""
        self._reader = self._reader or self._open(self._positions)
        for raw in self._reader.read():
            key, value = prefix(raw.partition()) + (raw.key() or b""), raw.value()
            self._entries[key] = value
            self._bytes += len(key) + len(value or b"")
        self._positions = self._reader.positions
        if not self.left or len(self._entries) >= _BATCH_RECORDS or self._bytes >= _BATCH_BYTES:
            self.save()

    def save(self) -> None:
        self._disk.write(self._entries, self._topic_id, self._positions)
        self._entries, self._bytes = {}, 0

    def close(self) -> None:
        if reader := self._reader:
            self._reader = None
            reader.close()
