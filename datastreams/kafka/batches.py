"""Sends batches of records whole or not at all."""

import contextlib
import threading
from collections.abc import Sequence

from confluent_kafka import KafkaError, KafkaException, Message

from datastreams import registry
from datastreams.errors import Unavailable
from datastreams.kafka import clients, cluster
from datastreams.kafka.sending import TIMEOUT_MS, Outgoing, produce

_OF_A_RECORD = {
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_MSG,
}
#: What records report when their transaction has failed for another cause.
_KNOCK_ON = {
    KafkaError._PURGE_QUEUE,
    KafkaError._PURGE_INFLIGHT,
    KafkaError._STATE,
    KafkaError._FATAL,
    KafkaError._FENCED,
}


class Refused(Exception):
    """Unless `whole_topic`, one of the topic's records is at fault. Kafka does not say which."""

    def __init__(self, reason: str, topic: str, *, whole_topic: bool) -> None:
        super().__init__(reason)
        self.topic = topic
        self.whole_topic = whole_topic


class BatchSender:
    """Making one ends the open transaction of any other of its name, which can send no more.

    That raises `Unavailable` if Kafka is down. After any error, close it and make another.
    """

    def __init__(self, name: str) -> None:
        self._created: set[str] = set()
        self._producer = clients.producer(
            {
                "transactional.id": name,
                "transaction.timeout.ms": TIMEOUT_MS + 2000,
                "message.timeout.ms": TIMEOUT_MS,
                "delivery.report.only.error": True,
                "linger.ms": 20,  # A flush does not wait for it.
                "retry.backoff.ms": 10,
            }
        )
        with cluster.asking_kafka():
            self._producer.init_transactions(cluster.TIMEOUT)

    def send(self, records: Sequence[Outgoing], stop: threading.Event) -> None:
        """Raises `Refused`, or `Unavailable`, after which the batch may still have landed."""
        for name in {record.topic for record in records} - self._created:
            self._create(name)
        failures: list[tuple[KafkaError, str]] = []

        def report(error: KafkaError | None, message: Message) -> None:
            if error:
                failures.append((error, message.topic() or ""))

        producer = self._producer
        with cluster.asking_kafka():
            producer.begin_transaction()
            for topic, key, value, headers in records:
                try:
                    produce(producer, topic, value, key=key, headers=headers, on_delivery=report)
                except KafkaException as refusal:
                    failures.append((refusal.args[0], topic))
                    break
            while self._unconfirmed():
                if stop.is_set():
                    raise Unavailable("Kafka has not confirmed the last batch.")
            for error, topic in failures:
                if error.code() not in _KNOCK_ON:
                    raise Refused(error.str(), topic, whole_topic=error.code() not in _OF_A_RECORD)
            if failures:
                raise KafkaException(failures[0][0])
            producer.commit_transaction(cluster.TIMEOUT)

    def _unconfirmed(self) -> int:
        try:
            return self._producer.flush(1)
        except SystemError as error:
            # After a fatal error the client runs reports with that exception still pending.
            raise error.__cause__ or error from None

    def _create(self, name: str) -> None:
        declared = next((topic for topic in registry.topics if topic.name == name), None)
        try:
            declared.ensure() if declared else cluster.ensure(name, None, {})
        except Unavailable as error:
            raise Refused(str(error), name, whole_topic=True) from error
        self._created.add(name)

    def close(self) -> None:
        # An open transaction would block the topics' readers until its timeout.
        with contextlib.suppress(KafkaException, SystemError):
            self._producer.abort_transaction(1)
