"""Fills and reads topics with the bare client, so that no side depends on another's code."""

import functools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec
from confluent_kafka.cimpl import NewTopic

from benchmarks.harness.measuring import wait

#: A key, a value and, if it is not to be now, a timestamp in milliseconds.
type Record = tuple[bytes | None, bytes | None] | tuple[bytes, bytes, int]
type Records = Iterable[Record]

PARTITIONS = 6
TIMEOUT = 60


def _options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"], "log_level": 2, **options}


@functools.cache
def admin() -> AdminClient:
    return AdminClient(_options({}))


def partitions(prefix: str) -> dict[str, int]:
    """Return the partition count of each topic whose name has the prefix."""
    topics = admin().list_topics(timeout=TIMEOUT).topics
    return {name: len(one.partitions) for name, one in topics.items() if name.startswith(prefix)}


def create(name: str, count: int = PARTITIONS, config: Mapping[str, str] = {}) -> None:
    """Does nothing if the topic exists."""
    try:
        admin().create_topics([NewTopic(name, count, 1, config=dict(config))])[name].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise
    else:
        wait(lambda: _has_leaders(name, count), TIMEOUT)


def _has_leaders(name: str, count: int) -> bool:
    try:
        # Listing the topics also renews the client's idea of their leaders.
        return name in partitions(name) and ends({name: count}) >= 0
    except KafkaException:
        return False


def delete(prefix: str) -> None:
    if names := list(partitions(prefix)):
        for deleted in admin().delete_topics(names).values():
            deleted.result()


def ends(topics: Mapping[str, int], isolation: str = "READ_UNCOMMITTED") -> int:
    """Return the sum of the partitions' end offsets."""
    wanted = {
        TopicPartition(name, number): OffsetSpec.latest()
        for name, count in topics.items()
        for number in range(count)
    }
    asked = admin().list_offsets(wanted, isolation_level=IsolationLevel[isolation])
    return sum(answer.result().offset for answer in asked.values())


def producer(options: Mapping[str, Any] = {}) -> Producer:
    defaults = {
        "enable.idempotence": True,
        "partitioner": "murmur2_random",
        "compression.type": "lz4",
        "linger.ms": 20,
        "batch.size": 256 * 1024,
        "delivery.report.only.error": True,
        "on_delivery": _raise,
    }
    return Producer(_options({**defaults, **options}))


def _raise(error: KafkaError, _: Message) -> None:
    raise KafkaException(error)


def send(sender: Producer, topic: str, records: Records) -> None:
    # Asking for the topic spares the first batch a wait for the client's next scan.
    sender.list_topics(topic, timeout=TIMEOUT)
    for key, value, *at in records:
        timestamp = at[0] if at else 0
        try:
            sender.produce(topic, value, key, timestamp=timestamp)
        except BufferError:
            sender.flush()
            sender.produce(topic, value, key, timestamp=timestamp)
    sender.flush()


def read(topic: str) -> Iterator[Message]:
    """Yield all that is committed, in order within each partition."""
    unread = set(range(partitions(topic)[topic]))
    options = {
        "group.id": "benchmark-reader",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "fetch.queue.backoff.ms": 5,
        "fetch.wait.max.ms": 10,
    }
    with Consumer(_options(options)) as consumer:
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
        while unread:
            for message in consumer.consume(10_000, 0.05):
                if not (error := message.error()):
                    yield message
                elif error.code() == KafkaError._PARTITION_EOF:
                    unread -= {message.partition()}
                else:
                    raise KafkaException(error)
