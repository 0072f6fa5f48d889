"""Writes to Kafka in transactions, whose fixed id shuts out an earlier owner of the slot."""

import time
from collections.abc import Callable
from typing import Self

from confluent_kafka import KafkaError, KafkaException

from datastreams.errors import Blocked
from datastreams.kafka import clients
from datastreams.kafka.cluster import asking_kafka


class Writer:
    """Raises `Unavailable` for whatever Kafka refuses, and cannot be used after that."""

    def __init__(self, name: str, waiting: Callable[[float], None]) -> None:
        """`waiting` gets the seconds that Kafka has taken so far, and may raise to give up."""
        self._waiting = waiting
        self._producer = clients.producer(
            {
                "transactional.id": name,
                "transaction.timeout.ms": 60_000,
                "linger.ms": 20,  # a commit sends at once
                "retry.backoff.ms": 5,
                # Never reached: one batch is all that is ever queued.
                "queue.buffering.max.kbytes": 2**20,
            }
        )
        self.produce = self._producer.produce

    def __enter__(self) -> Self:
        self._finish(self._producer.init_transactions)
        self._producer.begin_transaction()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._producer.purge(blocking=False)
        if isinstance(error, KafkaException):
            with asking_kafka():
                raise error

    def commit(self) -> None:
        """Return once Kafka has all that was produced."""
        self._finish(self._producer.commit_transaction)
        self._producer.begin_transaction()

    def _finish(self, call: Callable[[float], None]) -> None:
        began = time.monotonic()
        with asking_kafka():
            while True:
                try:
                    return call(1)
                except KafkaException as refusal:
                    error = refusal.args[0]
                    if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
                        raise Blocked(
                            f"Raise the topic's max.message.bytes: {error.str()}"
                        ) from None
                    if not error.retriable():
                        raise
                self._waiting(time.monotonic() - began)
