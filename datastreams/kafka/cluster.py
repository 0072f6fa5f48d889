"""Creates topics and asks the cluster about them. Every call blocks for at most a few timeouts."""

import contextlib
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import ConfigResource, OffsetSpec, ResourceType
from confluent_kafka.cimpl import NewTopic

from datastreams.conf import conf
from datastreams.errors import Unavailable
from datastreams.kafka.clients import OVERHEAD_BYTES, admin

TIMEOUT = 3.0
_FRAMING_BYTES = 512
_ELECTING = (
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.OFFSET_NOT_AVAILABLE,
)


class TopicInfo(NamedTuple):
    id: str
    partitions: int


class Limits(NamedTuple):
    max_bytes: int
    compacted: bool


def raise_errors(errors: Iterable[KafkaError | None]) -> None:
    for error in errors:
        if error:
            raise KafkaException(error)


@contextlib.contextmanager
def asking_kafka() -> Iterator[None]:
    """Turn the client's errors into `Unavailable`."""
    try:
        yield
    except KafkaException as error:
        raise Unavailable(f"Kafka is unavailable: {error.args[0].str()}") from error


def describe(name: str, timeout: float = TIMEOUT) -> TopicInfo | None:
    """Return None if there is no such topic."""
    with asking_kafka():
        try:
            asked = admin().describe_topics(TopicCollection([name]), request_timeout=timeout)
            found = asked[name].result()
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return None
            raise
    return TopicInfo(str(found.topic_id), len(found.partitions))


def _cluster_size() -> int:
    """Brokers that are down count too, or a topic made meanwhile would stay short of copies."""
    live = len(admin().describe_cluster(request_timeout=TIMEOUT).result().nodes)
    if live >= conf().replicas:
        return live
    topics = admin().list_topics(timeout=TIMEOUT).topics.values()
    placed = (part.replicas for topic in topics for part in topic.partitions.values())
    return max(live, len({broker for replicas in placed for broker in replicas}))


def ensure(name: str, partitions: int | None, config: Mapping[str, str]) -> TopicInfo:
    """Create the topic if it is missing. One that exists is never altered."""
    if found := describe(name):
        return found
    with asking_kafka():
        replicas = min(conf().replicas, _cluster_size())
        defaults = {
            "retention.ms": str(conf().retention_days * 86_400_000),
            "max.message.bytes": str(conf().max_record_bytes + OVERHEAD_BYTES),
            "min.insync.replicas": str(max(1, replicas - 1)),
        }
        topic = NewTopic(
            name, partitions or conf().partitions, replicas, config=defaults | dict(config)
        )
        try:
            admin().create_topics([topic], request_timeout=TIMEOUT)[name].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
    if not (found := settled(name, exists=True)):
        raise Unavailable(f"Kafka has not finished creating the topic {name}.")
    return found


def settled(name: str, *, exists: bool) -> TopicInfo | None:
    """As `describe`, but a broker that gives the unexpected answer gets a while to catch up."""
    deadline = time.monotonic() + TIMEOUT
    while bool(found := describe(name)) != exists and time.monotonic() < deadline:
        time.sleep(0.02)
    return found


def limits(name: str) -> Limits:
    """Return what the topic takes. One that we did not create may take less than we allow."""
    resource = ConfigResource(ResourceType.TOPIC, name)
    with asking_kafka():
        config = admin().describe_configs([resource], request_timeout=TIMEOUT)[resource].result()
    allowed = int(config["max.message.bytes"].value) - _FRAMING_BYTES
    return Limits(
        min(allowed, conf().max_record_bytes), "compact" in config["cleanup.policy"].value
    )


def offsets(
    name: str,
    partitions: Iterable[int],
    at: Literal["earliest", "latest", "uncommitted"] | int,
    timeout: float = TIMEOUT,
) -> dict[int, int]:
    """Return each partition's offset at an end, or at a time in milliseconds (-1 if none is).

    "latest" stops at the first open transaction; "uncommitted" is the true end.
    """
    if isinstance(at, int):
        spec = OffsetSpec.for_timestamp(at)
    else:
        spec = getattr(OffsetSpec, "earliest" if at == "earliest" else "latest")()
    level = IsolationLevel["READ_UNCOMMITTED" if at == "uncommitted" else "READ_COMMITTED"]
    wanted = {TopicPartition(name, number): spec for number in partitions}
    deadline, least = time.monotonic() + timeout, -1 if isinstance(at, int) else 0
    while True:
        with asking_kafka():
            try:
                asked = admin().list_offsets(wanted, isolation_level=level, request_timeout=timeout)
                found = {place.partition: answer.result().offset for place, answer in asked.items()}
                # For a partition with no leader, librdkafka may give -1001 and no error.
                if len(found) == len(wanted) and min(found.values(), default=0) >= least:
                    return found
            except KafkaException as error:
                if error.args[0].code() not in _ELECTING:
                    raise
        if time.monotonic() > deadline:
            raise Unavailable(f"Kafka is unavailable: a partition of {name} has no leader.")
        time.sleep(0.02)


def delete(names: Collection[str]) -> None:
    """Return once the topics are gone."""
    with asking_kafka():
        asked = admin().delete_topics(list(names), request_timeout=5 * TIMEOUT) if names else {}
        for answer in asked.values():
            error = answer.exception()
            if error and error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise error
    for name in names:
        if settled(name, exists=False):
            raise Unavailable(f"Kafka has not finished deleting the topic {name}.")


def delete_before(name: str, offsets: Mapping[int, int]) -> None:
    """Ask for records to be deleted, and do not wait."""
    places = [TopicPartition(name, number, offset) for number, offset in offsets.items()]
    admin().delete_records(places, request_timeout=TIMEOUT)
