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
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    ConfigResource,
    OffsetSpec,
    ResourceType,
)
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


def ensure(name: str, partitions: int | None, config: Mapping[str, str]) -> TopicInfo:
    """Create the topic if it is missing. One that exists is never altered."""
    if found := describe(name):
        return found
    with asking_kafka():
        brokers = len(admin().describe_cluster(request_timeout=TIMEOUT).result().nodes)
        replicas = min(conf().replicas, brokers)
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
    found = _await(name, exists=True)
    assert found is not None
    return found


def _await(name: str, *, exists: bool) -> TopicInfo | None:
    deadline = time.monotonic() + TIMEOUT
    while bool(found := describe(name)) != exists:
        if time.monotonic() > deadline:
            raise Unavailable(f"Kafka is not done with creating or deleting the topic {name}.")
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
    deadline = time.monotonic() + timeout
    with asking_kafka():
        while True:
            try:
                asked = admin().list_offsets(wanted, isolation_level=level, request_timeout=timeout)
                return {place.partition: answer.result().offset for place, answer in asked.items()}
            except KafkaException as error:
                if error.args[0].code() not in _ELECTING or time.monotonic() > deadline:
                    raise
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
        _await(name, exists=False)


def delete_before(name: str, offsets: Mapping[int, int]) -> None:
    """Ask for records to be deleted, and do not wait."""
    places = [TopicPartition(name, number, offset) for number, offset in offsets.items()]
    admin().delete_records(places, request_timeout=TIMEOUT)
