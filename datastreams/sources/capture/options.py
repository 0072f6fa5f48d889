"""Debezium's configuration. Many of its defaults lose changes or alter values."""

import itertools
import re
from collections.abc import Sequence

from datastreams.conf import conf
from datastreams.formats.columns import INFINITE_DAYS
from datastreams.sources.capture.catalog import quote
from datastreams.sources.capture.database import Database
from datastreams.sources.capture.tracked import Tracked

#: Rows in Java's memory take about this many bytes at each step.
BUFFER_BYTES = 4 * 2**20

_TUNING = {
    # Only how long a poll waits for nothing, since `Pace` takes over.
    "poll.interval.ms": 500,
    "max.batch.size": 1023,
    "max.queue.size": 1024,
    "max.queue.size.in.bytes": BUFFER_BYTES,
    "database.query.timeout.ms": 0,
    "executor.shutdown.timeout.ms": 500,
}

_REQUIRED = {
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "plugin.name": "pgoutput",
    "publication.autocreate.mode": "disabled",
    "errors.max.retries": 0,
    "slot.max.retries": 0,
    "skipped.operations": "none",
    "tombstones.on.delete": False,
    "extended.headers.enabled": False,
    "decimal.handling.mode": "string",
    "interval.handling.mode": "string",
    "time.precision.mode": "microseconds",
    "driver.binaryTransfer": False,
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


def _common(database: Database, publication: str, tables: Sequence[Tracked]) -> dict[str, str]:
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
    options = {**_TUNING, **connection, **conf().debezium, **_REQUIRED, **ours}
    return {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in options.items()}


def for_stream(database: Database, publication: str, tables: Sequence[Tracked]) -> dict[str, str]:
    return _common(database, publication, tables) | {"snapshot.mode": "no_data"}


def for_backfill(
    database: Database, publication: str, tables: Sequence[Tracked], widest_row: int
) -> dict[str, str]:
    """This mode leaves the slot alone. It never ends by itself, but notifies of its progress."""
    dated = [each for each in tables if any(c.type == "date" for c in each.table.columns.values())]
    overrides = "snapshot.select.statement.overrides"
    return _common(database, publication, tables) | {
        **({overrides: ",".join(_quoted(each) for each in dated)} if dated else {}),
        **{f"{overrides}.{_quoted(each)}": _select(each) for each in dated},
        "snapshot.mode": "initial_only",
        "snapshot.fetch.size": str(max(1, min(1024, BUFFER_BYTES // max(widest_row, 1)))),
        "notification.enabled.channels": "sink",
        "notification.sink.topic.name": "notifications",
    }


def _quoted(tracked: Tracked) -> str:
    return f"{quote(tracked.table.schema)}.{quote(tracked.table.name)}"


def _select(tracked: Tracked) -> str:
    """Java's driver misreads infinite and very old dates, so they are selected as days."""
    days = (
        "CASE {0} WHEN 'infinity' THEN {1} WHEN '-infinity' THEN -{1}"
        " ELSE {0} - DATE '1970-01-01' END AS {0}"
    )
    selected = [
        days.format(quote(name), INFINITE_DAYS) if column.type == "date" else quote(name)
        for name, column in tracked.table.columns.items()
        if tracked.publishes(name)
    ]
    return f"SELECT {', '.join(selected)} FROM {tracked.table.sql}"
