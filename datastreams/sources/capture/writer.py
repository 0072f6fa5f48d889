"""Writes to Kafka in transactions, whose fixed ids shut out an earlier owner of the slot."""

import time
from collections import deque
from collections.abc import Callable
from typing import Self

from confluent_kafka import KafkaError, KafkaException

from datastreams.errors import Blocked
from datastreams.kafka import clients
from datastreams.kafka.cluster import asking_kafka

_OPTIONS = {
    "transaction.timeout.ms": 60_000,
    # Nothing waits at a trickle, and in a backlog batches fill while a request is under way.
    "linger.ms": 0,
    "max.in.flight.requests.per.connection": 1,
    "retry.backoff.ms": 5,
    # Never reached: what comes between two commits is bounded.
    "queue.buffering.max.kbytes": 2**20,
}


class Writer:
    """Raises `Unavailable` for whatever Kafka refuses, and cannot be used after that.

    Two producers take turns. Kafka is still closing a transaction when it confirms the commit, and
    makes the next one of the same producer back off, which would double a change's delay.
    """

    def __init__(self, name: str, waiting: Callable[[float], None]) -> None:
        """`waiting` gets the seconds that Kafka has taken so far, and may raise to give up."""
        self._waiting = waiting
        self._producers = deque(
            clients.producer(_OPTIONS | {"transactional.id": f"{name}.{turn}"}) for turn in (1, 2)
        )

    def __enter__(self) -> Self:
        for producer in self._producers:
            self._finish(producer.init_transactions)
        self._begin()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._producers[0].purge(blocking=False)
        if isinstance(error, KafkaException):
            with asking_kafka():
                raise error

    def commit(self) -> None:
        """Return once Kafka has all that was produced."""
        self._finish(self._producers[0].commit_transaction)
        self._begin()

    def _begin(self) -> None:
        self._producers.rotate()
        self._producers[0].begin_transaction()
        #: Look it up for each record, since it changes with each commit.
        self.produce = self._producers[0].produce

    def _finish(self, call: Callable[[float], None]) -> None:
        began = time.monotonic()
        with asking_kafka():
            while True:
                try:
                    return call(1)
                except KafkaException as refusal:
                    error = refusal.args[0]
                    if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
                        reason = f"Raise the topic's max.message.bytes: {error.str()}"
                        raise Blocked(reason) from None
                    if not error.retriable():
                        raise
                self._waiting(time.monotonic() - began)
