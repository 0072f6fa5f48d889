"""A connection of capture's own to a source database, and its replication slot."""

import hashlib
import re
import time
from typing import Any, NamedTuple, Self

import psycopg
from django.db import connections

from datastreams.conf import conf
from datastreams.errors import Unavailable
from datastreams.sources.capture.topic import NAME


class Slot(NamedTuple):
    name: str
    #: The server's process that streams it, if one does.
    reader: int | None
    #: PostgreSQL has removed WAL that the slot still needed.
    lost: bool
    lag_bytes: int
    retained_bytes: int


def slot_name(alias: str) -> str:
    """Name the slot, the publication and the Kafka transactions of one deployment's capture."""
    databases = dict.fromkeys(connections[a].settings_dict["NAME"] for a in ("default", alias))
    name = f"{NAME}_{conf().prefix}{'_'.join(databases)}"
    if re.fullmatch(r"[a-z0-9_]{,63}", name):
        return name
    digest = hashlib.blake2b(name.encode(), digest_size=4).hexdigest()
    return f"{re.sub(r'[^a-z0-9]+', '_', name.lower())[:54]}_{digest}"


class Database:
    """Not from Django's pool, since an advisory lock lasts as long as its connection."""

    def __init__(self, alias: str) -> None:
        self.alias = alias
        self.name = slot_name(alias)
        given = connections[alias].get_connection_params()
        defaults: dict[str, Any] = {
            "connect_timeout": 4,
            "tcp_user_timeout": 20_000,
            "keepalives_idle": 10,
        }
        ours: dict[str, Any] = {"application_name": self.name, "context": None}
        self.connection: psycopg.Connection[Any] = psycopg.connect(
            **defaults | given | ours, autocommit=True
        )
        # A writer queues behind a lock that we wait for, so we never wait long.
        self.execute("SET lock_timeout = '500ms'; SET statement_timeout = 0")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def execute(self, query: str, params: Any = None) -> psycopg.Cursor[Any]:
        try:
            return self.connection.execute(query.encode(), params)
        except psycopg.errors.LockNotAvailable:
            raise Unavailable("A table to capture is locked by an open transaction.") from None

    def one(self, query: str, params: Any = None) -> Any:
        return self.execute(query, params).fetchone()

    def lock(self, wait: float = 0) -> bool:
        """Become the one process that captures this database, if no other is."""
        # The server ends the session of a frozen or vanished owner, so that another takes over.
        self.execute("SET idle_session_timeout = '30s'")
        deadline = time.monotonic() + wait
        while not self.one("SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", [self.name])[0]:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.05)
        return True

    def slots(self) -> list[Slot]:
        """Return the slots that any deployment has made in this database."""
        rows = self.execute(
            """
            SELECT slot_name, active_pid, coalesce(wal_status = 'lost', true),
                   greatest(pg_current_wal_lsn() - confirmed_flush_lsn, 0)::bigint,
                   greatest(pg_current_wal_lsn() - restart_lsn, 0)::bigint
            FROM pg_replication_slots
            WHERE database = current_database() AND starts_with(slot_name, %s)
              AND NOT pg_is_in_recovery()
            """,
            [f"{NAME}_"],
        )
        return [Slot(*row) for row in rows]

    def slot(self) -> Slot | None:
        return next((slot for slot in self.slots() if slot.name == self.name), None)

    def create_slot(self) -> None:
        """Blocks until every transaction that is open now has ended."""
        self.execute("SET lock_timeout = 0")
        self.execute("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [self.name])
        self.execute("SET lock_timeout = '500ms'")

    def free_slot(self) -> None:
        """End what is left of an earlier owner's stream. Only for the holder of the lock."""
        if (slot := self.slot()) and slot.reader:
            self.execute("SELECT pg_terminate_backend(%s, 3000)", [slot.reader])

    def drop_slot(self) -> None:
        self.free_slot()
        self.execute("SELECT pg_drop_replication_slot(%s)", [self.name])

    def mark(self) -> int:
        """Write a message that comes back in the stream, and return its place in the WAL.

        Acknowledging it moves the slot past all earlier commits, in captured tables or not.
        """
        query = "SELECT (pg_logical_emit_message(true, %s, '') - '0/0')::bigint"
        return int(self.one(query, [self.name])[0])
