"""Moves committed records from a database's outbox to Kafka.

One process at a time does it, under an advisory lock. Each batch is a Kafka transaction, so a
record that Kafka refuses is not overtaken, and a relay that lost its lock can send nothing late.
Rows are deleted afterwards: a crash between the two repeats a batch, in order and with its ids.
"""

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from typing import Any

import msgspec
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.utils import CursorWrapper

from datastreams import publishing
from datastreams.conf import conf
from datastreams.kafka.batches import BatchSender, Refused
from datastreams.kafka.sending import Outgoing
from datastreams.workers import State, Worker

BATCH_ROWS = 5000
BATCH_BYTES = 4 * 2**20
#: Other processes' commits are found by polling: NOTIFY would make them wait for each other.
BUSY_POLL, IDLE_POLL = 0.005, 0.5

_NEXT = """
    SELECT id, topic, key, value, headers FROM (
        SELECT *, sum(size) OVER (ORDER BY id) - size AS bytes_before FROM (
            SELECT *, coalesce(length(key), 0) + coalesce(length(value), 0) AS size
            FROM datastreams_outbox
            WHERE retry_at IS NULL
            AND topic NOT IN (
                SELECT topic FROM datastreams_outbox WHERE retry_at IS NOT NULL AND holds_topic)
            AND (key_hash IS NULL OR key_hash NOT IN (
                SELECT key_hash FROM datastreams_outbox
                WHERE retry_at IS NOT NULL AND key_hash IS NOT NULL))
            ORDER BY id LIMIT %s
        ) AS free
    ) AS summed WHERE bytes_before < %s ORDER BY id
"""
_DUE = """
    SELECT id, topic, key, value, headers FROM datastreams_outbox
    WHERE retry_at <= now() ORDER BY retry_at LIMIT 1
"""
_SET_ASIDE = """
    UPDATE datastreams_outbox SET refusal = %s, holds_topic = %s,
        retry_at = now() + least(greatest((now() - published) / 2, '1 s'), '60 s')
    WHERE id = %s
"""
_REFUSED = """
    SELECT count(*) OVER (), topic, refusal FROM datastreams_outbox
    WHERE retry_at IS NOT NULL ORDER BY id LIMIT 1
"""
_IDENTITY = """
    SELECT concat_ws('-', system_identifier, oid, 'datastreams_outbox'::regclass::oid)
    FROM pg_control_system(), pg_database WHERE datname = current_database()
"""


@contextlib.contextmanager
def _own_session(alias: str) -> Iterator[CursorWrapper]:
    """Connect outside the pool, since the lock lasts as long as the session."""
    database = connections[alias].copy()
    database.settings_dict["OPTIONS"].pop("pool", None)
    try:
        cursor = database.cursor()
        # The server frees a frozen process's lock. The table's statistics are always stale.
        cursor.execute("SET idle_session_timeout = '30s'; SET enable_seqscan = off; SET jit = off")
        yield cursor
    finally:
        database.close()


class Relay(Worker):
    def __init__(self, alias: str = DEFAULT_DB_ALIAS) -> None:
        super().__init__("outbox" if alias == DEFAULT_DB_ALIAS else f"outbox/{alias}")
        self._alias = alias
        self._sender: BatchSender | None = None
        self._limit = BATCH_ROWS

    def run(self, stop: threading.Event) -> None:
        self.ready.set()
        with _own_session(self._alias) as self._cursor:
            lock = "SELECT pg_try_advisory_lock(hashtext('datastreams.outbox'))"
            while self._query(lock) != [(True,)]:
                self.report(State.STANDBY)
                if stop.wait(1):
                    return
            try:
                self._relay(stop)
            finally:
                self._disconnect()

    def _query(self, sql: str, *params: Any) -> list[tuple[Any, ...]]:
        self._cursor.execute(sql, params)
        return [] if self._cursor.description is None else self._cursor.fetchall()

    def _relay(self, stop: threading.Event) -> None:
        worked, committed = -math.inf, publishing.committed[self._alias]
        while not stop.is_set():
            committed.clear()
            began = time.monotonic()
            if not self._query("SELECT FROM datastreams_outbox LIMIT 1"):
                self.report(State.RUNNING)
            elif self._turn(stop):
                worked = time.monotonic()
                continue
            # Looking past many held records takes time, so then it is done less often.
            pause = max(BUSY_POLL, (began - worked) / 20, 5 * (time.monotonic() - began))
            committed.wait(min(IDLE_POLL, pause))

    def _turn(self, stop: threading.Event) -> bool:
        """Send one batch, and try one refused record again. Return False if there was neither."""
        # Rows are read only after this, so they are never older than what another relay sent.
        self._connect()
        if batch := self._query(_NEXT, self._limit, BATCH_BYTES):
            self._send(batch, stop)
        if due := self._query(_DUE):
            self._send(due, stop)
        if refused := self._query(_REFUSED):
            [(count, topic, refusal)] = refused
            reason = f"Kafka refuses {count} of its records, the first for {topic}: {refusal}"
            self.report(State.WAITING, reason)
        else:
            self.report(State.RUNNING)
        return bool(batch or due)

    def _connect(self) -> BatchSender:
        if not self._sender:
            [(identity,)] = self._query(_IDENTITY)
            self._sender = BatchSender(f"{conf().prefix}outbox-{identity}")
        return self._sender

    def _disconnect(self) -> None:
        sender, self._sender = self._sender, None
        if sender:
            sender.close()

    def _send(self, rows: list[tuple[Any, ...]], stop: threading.Event) -> None:
        decode = msgspec.msgpack.decode
        records = [Outgoing(row[1], row[2], row[3], [*decode(row[4]).items()]) for row in rows]
        try:
            self._connect().send(records, stop)
        except Refused as refused:
            self._disconnect()
            self._connect()  # This raises if the cause was an outage, which is no record's fault.
            suspects = [row[0] for row in rows if row[1] == refused.topic]
            if refused.whole_topic or len(suspects) == 1:
                self._query(_SET_ASIDE, str(refused), refused.whole_topic, suspects[0])
            else:
                self._limit = len(rows) // 2
        else:
            ids = "{" + ",".join(str(row[0]) for row in rows) + "}"
            self._query("DELETE FROM datastreams_outbox WHERE id = ANY(%s::bigint[])", ids)
            self.handled += len(rows)
            self._limit = min(BATCH_ROWS, self._limit + self._limit // 2 + 1)
