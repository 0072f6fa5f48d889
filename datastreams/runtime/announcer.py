"""Copies new dead letters to `<topic>-dlt` where asked to, and signals them, at least once."""

import threading
import time
from collections.abc import Sequence

import msgspec
from django.db import close_old_connections, connection, transaction
from django.db.models import Value
from django.db.models.functions import Coalesce, Length

from datastreams import signals
from datastreams.conf import conf
from datastreams.dsl.pipelines import Pipeline
from datastreams.kafka import cluster
from datastreams.kafka.sending import Outgoing, send
from datastreams.models import Parked
from datastreams.runtime.ledger import letter_died
from datastreams.runtime.startup import dlt_name
from datastreams.workers import State, Worker

#: Letters that another process left unannounced are found this often.
SWEEP_SECONDS = 10.0
BATCH_ROWS = 500
BATCH_BYTES = 8 * 2**20


def _copy(letter: Parked) -> Outgoing:
    """The original record, with the headers that Spring Kafka's tools expect."""
    group = f"{conf().prefix}{letter.pipeline}.{letter.position.stage}"
    facts = {
        "original-topic": letter.topic.encode(),
        "original-partition": letter.partition.to_bytes(4),
        "original-offset": letter.offset.to_bytes(8),
        "original-timestamp": letter.timestamp.to_bytes(8, signed=True),
        "original-timestamp-type": b"CreateTime",
        "original-consumer-group": group.encode(),
        "exception-fqcn": letter.cause.partition(" ")[0].encode(),
        "exception-message": letter.error.encode(),
        "exception-stacktrace": letter.traceback.encode()[:32_000],
    }
    original = msgspec.msgpack.decode(letter.headers, type=list[tuple[str, bytes | None]])
    headers = [(name, data) for name, data in original if not name.startswith("kafka_dlt-")]
    headers += [(f"kafka_dlt-{name}", data) for name, data in facts.items()]
    key, value = (None if data is None else bytes(data) for data in (letter.key, letter.value))
    return Outgoing(dlt_name(letter.topic), key, value, headers)


class Announcer(Worker):
    def __init__(self, pipelines: Sequence[Pipeline]) -> None:
        super().__init__("announcer")
        self._pipelines = {pipeline.name: pipeline for pipeline in pipelines}

    def run(self, stop: threading.Event) -> None:
        self.ready.set()
        swept = 0.0
        while not stop.is_set():
            if letter_died.is_set() or time.monotonic() >= swept + SWEEP_SECONDS:
                letter_died.clear()
                swept = time.monotonic()
                while self._announce() and not stop.is_set():
                    pass
                close_old_connections()
                self.report(State.RUNNING)
            stop.wait(0.25)

    def _announce(self) -> bool:
        with transaction.atomic(), connection.cursor() as cursor:
            # Not row locks: those would make a stage wait for Kafka.
            cursor.execute("SELECT pg_try_advisory_xact_lock(hashtext('datastreams.announcer'))")
            if not cursor.fetchone()[0] or not (letters := self._next_letters()):
                return False
            copies = [_copy(letter) for letter in letters if self._pipelines[letter.pipeline].dlt]
            for topic in {copy.topic for copy in copies}:
                cluster.ensure(topic, None, {})
            send(copies)
            Parked.objects.filter(pk__in=[each.pk for each in letters]).update(announced=True)
        self.handled += len(letters)
        signals.dead_letters.send_robust(Parked, letters=letters)
        return True

    def _next_letters(self) -> list[Parked]:
        new = Parked.objects.filter(state="dead", announced=False, pipeline__in=self._pipelines)
        sizes = new.order_by("pk").values_list("pk", Coalesce(Length("value"), Value(0)))
        chosen, total = [], 0
        for pk, size in sizes[:BATCH_ROWS]:
            if total < BATCH_BYTES:
                chosen.append(pk)
            total += size
        return list(new.filter(pk__in=chosen).select_related("position").order_by("pk"))
