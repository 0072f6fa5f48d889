"""How `Topic.publish` gets an encoded record to Kafka: directly, or through the outbox."""

import hashlib
import logging
import threading
import time
import uuid
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import msgspec
from django.db import connections

from datastreams.conf import conf
from datastreams.errors import PublishError
from datastreams.kafka.sending import Outgoing, send
from datastreams.records import ID_HEADER

if TYPE_CHECKING:
    from datastreams.topics import Topic

#: Seconds for which an outbox that has never held a record is not asked again.
UNUSED_FOR = 0.05
#: Seconds for which one that could not be asked is left alone, so that callers need not wait.
DOWN_FOR = 30

logger = logging.getLogger("datastreams")

#: For each database: set when this process has committed a record, to wake its relay.
committed: defaultdict[str, threading.Event] = defaultdict(threading.Event)

_created: set[Topic[Any, Any]] = set()
#: Each database and topic for which this process has used the outbox.
_stored: set[tuple[str, str]] = set()
_skip_until: dict[str, float] = {}
_down: set[str] = set()


def publish(topic: Topic[Any, Any], record: Outgoing, using: str | None = None) -> None:
    """Return once the record is in Kafka, or in an outbox that will send it if it commits."""
    if alias := _transaction(using) or _outbox_ahead_of(record):
        return _store(alias, record)
    if topic not in _created:
        topic.ensure()
        _created.add(topic)
    return send([record])


def _transaction(using: str | None) -> str | None:
    """Return the database whose commit the record must wait for, if there is one."""
    if not using:
        under_way = [
            database.alias
            for database in connections.all(initialized_only=True)
            if database.in_atomic_block or (database.connection and not database.autocommit)
        ]
        if not under_way:
            return None
        if len(under_way) > 1:
            raise PublishError(
                f"Transactions are open on {' and '.join(under_way)}, so say whose commit sends "
                f'the record: publish(..., using="{under_way[0]}").'
            )
        [using] = under_way
    if using not in conf().outbox_databases:
        raise PublishError(
            f"The database {using!r} has no outbox to keep the record until it commits. Add it to "
            f"DATASTREAMS['OUTBOX_DATABASES'] and run: migrate datastreams --database {using}."
        )
    return using


def _key_hash(record: Outgoing) -> int | None:
    if record.key is None:
        return None
    named = hashlib.blake2b(record.topic.encode() + b"\0" + record.key, digest_size=8)
    return int.from_bytes(named.digest(), signed=True)


def _store(alias: str, record: Outgoing) -> None:
    # The id lets a sink recognise the record if a crash makes the relay send it again.
    headers = {ID_HEADER: uuid.uuid4().hex.encode(), **dict(record.headers or ())}
    for name, value in headers.items():  # Later there would be no caller to tell.
        if not (isinstance(name, str) and isinstance(value, bytes | str | None)):
            raise TypeError(f"The header {name!r} needs text as its name and bytes as its value.")
    _stored.add((alias, record.topic))
    database = connections[alias]
    with database.cursor() as cursor:
        cursor.execute(
            "INSERT INTO datastreams_outbox (topic, key, value, headers, key_hash)"
            " VALUES (%s, %s, %s, %s, %s)",
            [*record[:3], msgspec.msgpack.encode(headers), _key_hash(record)],
        )
    if database.in_atomic_block:
        database.on_commit(committed[alias].set)


def _outbox_ahead_of(record: Outgoing) -> str | None:
    """Return a database whose outbox has a record of this key, which must not be overtaken."""
    if record.key is None:
        return None
    for alias in conf().outbox_databases:
        likely = (alias, record.topic) in _stored
        if not likely and time.monotonic() < _skip_until.get(alias, 0):
            continue
        if alias in _down:  # One caller finds out if it is back, while the others go on.
            _skip_until[alias] = time.monotonic() + DOWN_FOR
        try:
            used, waiting = _ask(alias, _key_hash(record))
        except Exception as error:
            if likely:
                raise PublishError(
                    f"The database {alias!r} cannot say if its outbox has earlier records of this "
                    "key, which this one would overtake."
                ) from error
            # A topic that is only ever published to directly must not depend on the database.
            logger.warning("Publishing without asking the outbox: %s.", type(error).__name__)
            _down.add(alias)
            _skip_until[alias] = time.monotonic() + DOWN_FOR
            continue
        _down.discard(alias)
        _skip_until[alias] = 0 if used else time.monotonic() + UNUSED_FOR
        if waiting:
            return alias
    return None


def _ask(alias: str, key_hash: int | None) -> tuple[bool, bool]:
    database = connections[alias]
    # The caller may be a thread that never gives a connection back, or replaces a broken one.
    borrowed = database.connection is None
    try:
        with database.cursor() as cursor:
            cursor.execute(
                "SELECT pg_sequence_last_value('datastreams_outbox_id_seq') IS NOT NULL,"
                " EXISTS (SELECT FROM datastreams_outbox WHERE key_hash = %s)",
                [key_hash],
            )
            used, waiting = cursor.fetchone()
            return used, waiting
    finally:
        if borrowed or database.errors_occurred:
            database.close()
