"""Asks Kafka about many topics at once, and gives up soon: an operator is waiting."""

import time
from collections.abc import Collection
from typing import NamedTuple

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection
from confluent_kafka import TopicPartition as Place
from confluent_kafka.admin import ConfigResource, OffsetSpec, ResourceType

from datastreams.errors import Unavailable
from datastreams.kafka.clients import admin
from datastreams.kafka.cluster import asking_kafka

TIMEOUT = 1.2
#: A new topic, or one whose broker restarts, refuses at once until it has leaders.
ELECTION = 0.5


class Extent(NamedTuple):
    """A topic's id, and the offsets that each of its partitions holds."""

    id: str
    partitions: list[range]

    @property
    def size(self) -> int:
        """An upper bound: transaction markers and compacted records use offsets too."""
        return sum(map(len, self.partitions))


def extents(names: Collection[str]) -> dict[str, Extent]:
    """Leave out topics that do not exist. Raises `Unavailable`."""
    patience = time.monotonic() + ELECTION
    while True:
        try:
            return _ask(names)
        except Unavailable:
            if time.monotonic() > patience:
                raise
            time.sleep(0.05)


def _ask(names: Collection[str]) -> dict[str, Extent]:
    if not names:
        return {}
    with asking_kafka():
        found = []
        asked = admin().describe_topics(TopicCollection([*set(names)]), request_timeout=TIMEOUT)
        for answer in asked.values():
            try:
                found.append(answer.result())
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise
        places = {
            topic.name: [Place(topic.name, number) for number in range(len(topic.partitions))]
            for topic in found
        }
        if not places:
            return {}
        first, end = (
            admin().list_offsets(
                {place: spec for each in places.values() for place in each},
                isolation_level=IsolationLevel.READ_COMMITTED,
                request_timeout=TIMEOUT,
            )
            for spec in (OffsetSpec.earliest(), OffsetSpec.latest())
        )
        return {
            topic.name: Extent(
                str(topic.topic_id),
                [
                    range(first[p].result().offset, end[p].result().offset)
                    for p in places[topic.name]
                ],
            )
            for topic in found
        }


def retentions(names: Collection[str]) -> dict[str, float]:
    """Return seconds, for those of the topics that expire records. Raises `Unavailable`."""
    if not names:
        return {}
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in names]
    seconds = {}
    with asking_kafka():
        for topic, answer in admin().describe_configs(resources, request_timeout=TIMEOUT).items():
            try:
                config = answer.result()
            except KafkaException as error:
                # Reading a topic does not include the right to read its settings.
                if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    continue
                raise
            milliseconds = int(config["retention.ms"].value)
            if milliseconds >= 0 and "delete" in config["cleanup.policy"].value:
                seconds[topic.name] = milliseconds / 1000
    return seconds
