"""Reads stretches of a topic for an operator, outside any consumer group."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from datastreams.console.extents import TIMEOUT
from datastreams.errors import Unavailable
from datastreams.kafka import clients
from datastreams.kafka.cluster import asking_kafka
from datastreams.records import Raw

#: A topic and a partition.
type Place = tuple[str, int]


@contextlib.contextmanager
def reader(fetch_bytes: int) -> Iterator[Consumer]:
    options = {
        "fetch.wait.max.ms": 5,
        "max.partition.fetch.bytes": fetch_bytes,
        # A record may expire between asking for the offsets and reading them.
        "auto.offset.reset": "earliest",
    }
    with asking_kafka(), contextlib.closing(clients.consumer("console", options)) as consumer:
        yield consumer


def read(
    consumer: Consumer, stretches: Mapping[Place, range], take: Callable[[Place, Raw], object]
) -> None:
    """Give `take` each committed record, in order. A true result ends that record's stretch.

    Raises `Unavailable` if Kafka falls silent.
    """
    ends = {place: stretch.stop for place, stretch in stretches.items() if stretch}
    consumer.assign([TopicPartition(*place, stretches[place].start) for place in ends])
    heard = time.monotonic()
    while ends:
        messages: list[Any] = consumer.consume(1000, 0.002)
        for message in messages:
            place, offset = (message.topic(), message.partition()), message.offset()
            error = message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if (end := ends.get(place)) is None:
                continue
            if error or offset >= end or take(place, message) or offset == end - 1:
                del ends[place]
                consumer.incremental_unassign([TopicPartition(*place)])
        if messages:
            heard = time.monotonic()
        elif time.monotonic() - heard > TIMEOUT:
            raise Unavailable("Kafka is unavailable: it did not send the records in time.")


def first_times(stretches: Mapping[Place, range]) -> dict[Place, float]:
    """Return the time of each stretch's first record, if it has one. Raises `Unavailable`."""
    times = {}

    def take(place: Place, raw: Raw) -> bool:
        times[place] = raw.timestamp()[1] / 1000
        return True

    if stretches:
        with reader(1) as consumer:
            read(consumer, stretches, take)
    return times
