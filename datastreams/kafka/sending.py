"""Sends records outside any transaction and waits for Kafka's word on each."""

import functools
import os
import threading
from collections.abc import Sequence
from queue import SimpleQueue
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer

from datastreams.conf import conf
from datastreams.errors import PublishError, Reject
from datastreams.kafka import clients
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


@functools.cache
def _shared_producer() -> Producer:
    producer = clients.producer({"message.timeout.ms": TIMEOUT_MS, "linger.ms": 0})

    def serve_reports() -> None:
        while threading.main_thread().is_alive():
            producer.poll(1)

    threading.Thread(target=serve_reports, name="publish-reports", daemon=True).start()
    return producer


os.register_at_fork(after_in_child=_shared_producer.cache_clear)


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
            if error := reports.get():
                raise KafkaException(error)
    except KafkaException as refusal:
        if refusal.args[0].fatal() or refusal.args[0].code() == KafkaError._FATAL:
            _shared_producer.cache_clear()
        raise PublishError(f"Kafka did not take the record: {refusal.args[0].str()}") from refusal
