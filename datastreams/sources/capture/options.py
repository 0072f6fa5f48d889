"""Debezium's configuration. Many of its defaults lose changes or alter values."""

import itertools
import re
from collections.abc import Sequence

from datastreams.conf import conf
from datastreams.sources.capture.database import Database
from datastreams.sources.capture.tracked import Tracked

#: Rows in Java's memory take about this many bytes at each step.
BUFFER_BYTES = 4 * 2**20

_TUNING = {
    "poll.interval.ms": 15,
    "max.batch.size": 2048,
    "max.queue.size": 4096,
    "max.queue.size.in.bytes": BUFFER_BYTES,
    "record.processing.threads": 1,
    "database.query.timeout.ms": 0,
}

_REQUIRED = {
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "plugin.name": "pgoutput",
    "publication.autocreate.mode": "disabled",
    # With an offset of its own, Debezium skips rows after a restart. The slot is the position.
    "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
    "offset.flush.interval.ms": 0,
    "errors.max.retries": 0,
    "slot.max.retries": 0,
    "skipped.operations": "none",
    "tombstones.on.delete": False,
    "extended.headers.enabled": False,
    "converter.schemas.enable": False,
    "converter.replace.null.with.default": False,
    "decimal.handling.mode": "string",
    "interval.handling.mode": "string",
    "time.precision.mode": "microseconds",
    "include.unknown.datatypes": True,
    "event.converting.failure.handling.mode": "fail",
}

# A role or a server may have other defaults. One snapshot must serve all tables of a backfill.
_SESSION = (
    r"-c default_transaction_isolation=repeatable\ read -c statement_timeout=0 -c lock_timeout=0 "
    "-c idle_in_transaction_session_timeout=0 -c IntervalStyle=postgres -c bytea_output=hex"
)
_runs = itertools.count(1)


def _exactly(*names: str) -> str:
    """Debezium takes lists of patterns, which ignore case and are split at punctuation."""
    return "(?-i)" + re.sub(r"\W", lambda found: f"\\x{{{ord(found[0]):x}}}", ".".join(names))


def _common(database: Database, publication: str, tables: Sequence[Tracked]) -> dict[str, object]:
    info = database.connection.info
    given = info.get_parameters()
    left_out = [
        _exactly(each.table.schema, each.table.name, column)
        for each in tables
        for column in each.table.columns
        if not each.publishes(column)
    ]
    keys = [
        _exactly(each.table.schema, each.table.name)
        + ":"
        + ",".join(_exactly(name) for column in each.memory.key for name in each.names(column))
        for each in tables
    ]
    connection = {
        # Java has no Unix sockets for PostgreSQL.
        "database.hostname": "localhost" if info.host.startswith(("/", "@")) else info.host,
        "database.port": info.port,
        "database.dbname": info.dbname,
        "database.user": info.user,
        "database.password": info.password,
        "driver.options": _SESSION,
        **{
            f"database.{k}": given[k]
            for k in ("sslmode", "sslrootcert", "sslcert", "sslkey")
            if k in given
        },
    }
    ours = {
        "name": database.name,
        "topic.prefix": database.name,
        # Or an engine that is slow to stop would keep the next one's metrics from registering.
        "custom.metric.tags": f"run={next(_runs)}",
        "slot.name": database.name,
        "publication.name": publication,
        "message.prefix.include.list": database.name,
        "table.include.list": ",".join(_exactly(t.table.schema, t.table.name) for t in tables),
        "message.key.columns": ";".join(keys),
        **({"column.exclude.list": ",".join(left_out)} if left_out else {}),
    }
    return {**_TUNING, **connection, **conf().debezium, **_REQUIRED, **ours}


def for_stream(
    database: Database, publication: str, tables: Sequence[Tracked]
) -> dict[str, object]:
    return _common(database, publication, tables) | {"snapshot.mode": "no_data"}


def for_backfill(
    database: Database, publication: str, tables: Sequence[Tracked], widest_row: int
) -> dict[str, object]:
    """This mode leaves the slot alone. It never ends by itself, but notifies of its progress."""
    return _common(database, publication, tables) | {
        "snapshot.mode": "initial_only",
        "snapshot.fetch.size": max(1, min(4096, BUFFER_BYTES // max(widest_row, 1))),
        "notification.enabled.channels": "sink",
        "notification.sink.topic.name": "notifications",
    }
