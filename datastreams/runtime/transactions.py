"""The Kafka side of a transform stage: outputs and offsets commit together or not at all."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from confluent_kafka import Consumer, KafkaException, TopicPartition

from datastreams.conf import conf
from datastreams.errors import Unavailable
from datastreams.kafka import clients, cluster
from datastreams.kafka.sending import produce
from datastreams.records import Headers
from datastreams.state.changelog import KafkaReader, Reader
from datastreams.state.disk import Disk

#: Topic, value, key, partition (-1 to go by the key) and headers.
type Output = tuple[str, bytes | None, bytes | None, int, Headers | None]

#: An open transaction blocks every reader of its topics, so a dead replica's must end soon.
TIMEOUT = 10.0


class Transactions:
    """Every call raises `Unavailable` if Kafka does not go along."""

    def __init__(self, consumer: Consumer, name: str, topic: str, numbers: Iterable[int]) -> None:
        self._consumer = consumer
        self._topic = topic
        self._numbers = sorted(numbers)
        self._producer = clients.producer(
            {
                # No two live owners share a first partition, and a successor fences a dead one.
                "transactional.id": f"{conf().prefix}{name}.{self._numbers[0]}",
                "transaction.timeout.ms": int(TIMEOUT * 1000),
                "delivery.report.only.error": True,
                "linger.ms": 100,  # the commit flushes
                "retry.backoff.ms": 10,
            }
        )
        with cluster.asking_kafka():
            self._producer.init_transactions(TIMEOUT)

    def limits(self, topic: str) -> cluster.Limits:
        return cluster.limits(topic)

    def topic_id(self, topic: str) -> str:
        return self._describe(topic).id

    def _describe(self, topic: str) -> cluster.TopicInfo:
        if (info := cluster.describe(topic)) is None:
            raise Unavailable(f"The topic {topic} does not exist.")
        return info

    def ends(self, topic: str, at: Literal["latest", "uncommitted"]) -> dict[int, int]:
        return cluster.offsets(topic, range(self._describe(topic).partitions), at)

    def reader(self, topic: str, starts: Mapping[int, int]) -> Reader:
        return KafkaReader(topic, starts)

    def disk(self, changelog: str) -> Disk:
        return Disk.open(changelog)

    def committed(self) -> dict[int, tuple[int, str]]:
        """Return each partition's offset and metadata, once no transaction is open on them."""
        asked = [TopicPartition(self._topic, number) for number in self._numbers]
        with cluster.asking_kafka():
            found: list[Any] = self._consumer.committed(asked, 2 * TIMEOUT)
            cluster.raise_errors(each.error for each in found)
        return {each.partition: (each.offset, each.metadata or "") for each in found}

    def commit(
        self,
        outputs: Sequence[Output],
        offsets: Mapping[int, tuple[int, str]],
        before_commit: Callable[[], None],
    ) -> None:
        """`before_commit` runs once the group has confirmed that the partitions are still ours."""
        producer, send = self._producer, self._producer.produce
        with cluster.asking_kafka():
            producer.begin_transaction()
            for topic, value, key, partition, headers in outputs:
                try:
                    if headers is None:
                        send(topic, value, key, partition)
                    else:
                        send(topic, value, key, partition, headers=headers)  # type: ignore[arg-type]
                except BufferError:
                    produce(producer, topic, value, key=key, partition=partition, headers=headers)
            places = [
                TopicPartition(self._topic, number, offset, metadata)
                for number, (offset, metadata) in offsets.items()
            ]
            group = self._consumer.consumer_group_metadata()
            producer.send_offsets_to_transaction(places, group, TIMEOUT)
            before_commit()
            producer.commit_transaction(TIMEOUT)

    def close(self) -> None:
        # An open transaction would block readers until its timeout.
        with contextlib.suppress(KafkaException):
            self._producer.abort_transaction(2)
