"""Sends records outside any transaction and waits for Kafka's word on each."""

import threading
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer

from datastreams.conf import conf
from datastreams.errors import PublishError, Reject
from datastreams.kafka import clients
from datastreams.kafka.once import PerProcess
from datastreams.records import Headers

TIMEOUT_MS = 8000


class Outgoing(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: Headers | None = None


def check_size(key: bytes | None, value: bytes | None) -> None:
    size = len(key or b"") + len(value or b"")
    if size > conf().max_record_bytes:
        raise Reject(f"The record has {size} bytes; MAX_RECORD_BYTES is {conf().max_record_bytes}.")


def produce(producer: Producer, topic: str, value: bytes | None, **options: Any) -> None:
    """Queue one record, waiting while the producer's buffer is full."""
    while True:
        try:
            return producer.produce(topic, value, **options)
        except BufferError:
            producer.poll(0.05)


@PerProcess
def _shared_producer() -> Producer:
    producer = clients.producer({"message.timeout.ms": TIMEOUT_MS, "linger.ms": 0})

    def serve_reports() -> None:
        try:
            while True:
                producer.poll(1)
        finally:  # poll() raises a fatal error, after which the producer is of no use
            _shared_producer.forget()

    threading.Thread(target=serve_reports, name="publish-reports", daemon=True).start()
    return producer


def send(records: Sequence[Outgoing]) -> None:
    """Return once Kafka has every record. After `PublishError` some may still have landed."""
    reports: SimpleQueue[KafkaError | None] = SimpleQueue()

    def report(error: KafkaError | None, _: object) -> None:
        reports.put(error)

    producer = _shared_producer()
    try:
        for topic, key, value, headers in records:
            produce(producer, topic, value, key=key, headers=headers, on_delivery=report)
        for _ in records:
            if error := reports.get(timeout=TIMEOUT_MS / 1000 + 3):
                raise KafkaException(error)
    except Empty:
        raise PublishError("Kafka did not answer in time.") from None
    except KafkaException as refusal:
        raise PublishError(f"Kafka did not take the record: {refusal.args[0].str()}") from refusal
