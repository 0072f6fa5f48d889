"""What a database lacks for capture, and the SQL that supplies it. Changes nothing."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from datastreams.formats import columns
from datastreams.models.capture import CapturedTable
from datastreams.sources.capture import catalog
from datastreams.sources.capture.catalog import Table, quote
from datastreams.sources.capture.database import Database
from datastreams.sources.capture.source import CaptureSource
from datastreams.sources.capture.topic import CapturedTopic


class Need(NamedTuple):
    text: str
    sql: str = ""
    #: "own" is within the role's rights, so capture does it. A "warning" does not stop capture.
    kind: Literal["missing", "own", "warning"] = "missing"


def needs(database: Database, source: CaptureSource) -> list[Need]:
    """Return them in the order in which their SQL must run."""
    role, may_create = database.one(
        "SELECT quote_ident(current_user), has_database_privilege(current_database(), 'CREATE')"
    )
    found = list(_server(database, role))
    name = source.publication or database.name
    publication = database.one(
        "SELECT pg_has_role(pubowner, 'USAGE'), pubviaroot,"
        " pubinsert AND pubupdate AND pubdelete AND pubtruncate"
        " FROM pg_publication WHERE pubname = %s",
        [name],
    )
    owned, via_root, complete = publication or (may_create, True, True)
    ours = owned and not source.publication
    create = f"CREATE PUBLICATION {quote(name)} WITH (publish_via_partition_root = true);"
    if publication is None:
        found.append(Need(f"There is no publication {name}.", create, "own" if ours else "missing"))
    if not complete:
        sql = f"ALTER PUBLICATION {quote(name)} SET (publish = 'insert, update, delete, truncate');"
        found.append(Need(f"The publication {name} leaves out some kinds of change.", sql))
    known = CapturedTable.objects.in_bulk([topic.name for topic in source.captured])
    for topic in source.captured:
        table = catalog.find(database, topic.table)
        if unfit := _unfit(topic, table):
            found.append(Need(unfit))
        if unfit or table is None:
            continue
        memory = known.get(topic.name)
        found += _columns(topic, table, new=memory is None)
        if memory.backfill if memory else topic.backfill:
            found += _reading(topic, table, role)
        found += identity(table, new=memory is None)
        if table.kind == "p" and not via_root:
            sql = f"ALTER PUBLICATION {quote(name)} SET (publish_via_partition_root = true);"
            found.append(Need(f"{name} publishes the partitions of {table.sql} one by one.", sql))
        elif name not in table.publications:
            # Without the lock, a transaction that is open now would lose its earlier rows.
            sql = (
                f"BEGIN; LOCK TABLE {table.sql} IN SHARE MODE; "
                f"ALTER PUBLICATION {quote(name)} ADD TABLE {table.sql}; COMMIT;"
            )
            text = f"The publication {name} does not have all rows of {table.sql}."
            found.append(Need(text, sql, "own" if ours and table.owned else "missing"))
    return found


def _server(database: Database, role: str) -> Iterator[Need]:
    standby, level, keep, slots, used, may_replicate = database.one(
        """
        SELECT pg_is_in_recovery(), current_setting('wal_level'),
          current_setting('max_slot_wal_keep_size'), current_setting('max_replication_slots')::int,
          (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> %s),
          EXISTS (SELECT FROM pg_roles
                  WHERE rolname = current_user AND (rolsuper OR rolreplication)
                     OR rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER'))
        """,
        [database.name],
    )
    restart = "-- then restart the server"
    if standby:
        yield Need("The server is a standby; capture needs the primary.")
    if level != "logical":
        yield Need(f"wal_level is {level}.", f"ALTER SYSTEM SET wal_level = logical; {restart}")
    if used >= slots:
        sql = f"ALTER SYSTEM SET max_replication_slots = {used + 4}; {restart}"
        yield Need(f"No replication slot is free: max_replication_slots is {slots}.", sql)
    if not may_replicate:
        yield Need(f"The role {role} lacks REPLICATION.", f"ALTER ROLE {role} REPLICATION;")
    if keep == "-1":
        yield Need(
            "max_slot_wal_keep_size is unlimited, so a capture that stays down can fill the disk.",
            "ALTER SYSTEM SET max_slot_wal_keep_size = '10GB'; SELECT pg_reload_conf();",
            "warning",
        )


def _unfit(topic: CapturedTopic[Any, Any], table: Table | None) -> str:
    if table is None:
        return f"There is no table {topic.table}."
    if table.kind not in "rp" or not table.logged:
        return f"{table.sql} is a view or an unlogged table, whose changes are not in the WAL."
    if table.inherited:
        return f"Other tables inherit from {table.sql}; capture each of those instead."
    if table.narrowed_by:
        return (
            f"The publication {table.narrowed_by[0]} lists columns of {table.sql}, so the REPLICA "
            "IDENTITY FULL that capture needs would make its updates fail. Remove that list."
        )
    return ""


def _columns(topic: CapturedTopic[Any, Any], table: Table, *, new: bool) -> Iterator[Need]:
    """Once a capture is under way, a column that stops fitting pauses only its pipelines."""
    for name, now in altered(topic, table).items():
        if now is not None:
            text = f"The column {name} of {table.sql} is {now}, which its row type cannot hold."
        elif topic.fields[name].required:
            text = f"{table.sql} has no column {name}, or it is generated."
        else:
            continue
        yield Need(text, kind="missing" if new else "warning")
    if new and not (topic.key_columns or table.primary_key):
        yield Need(
            f"{table.sql} has no primary key. Add one, or name unique columns in key_columns=.",
            f"-- ALTER TABLE {table.sql} ADD PRIMARY KEY (...);",
        )
    for name in topic.key_columns if new else ():
        if name not in table.columns and name not in topic.fields:
            yield Need(f"{table.sql} has no column {name} for the key.")


def altered(topic: CapturedTopic[Any, Any], table: Table) -> dict[str, str | None]:
    """Return the declared columns that the table lacks, as None, or has with an unfit type."""
    now = {name: column.type for name, column in table.columns.items()}
    return {
        name: now.get(name)
        for name, field in topic.fields.items()
        if name not in now or not columns.fits(field.type, now[name])
    }


def _reading(topic: CapturedTopic[Any, Any], table: Table, role: str) -> Iterator[Need]:
    if not table.reachable:
        sql = f"GRANT USAGE ON SCHEMA {quote(table.schema)} TO {role};"
        yield Need(f"The role {role} may not use the schema {table.schema}.", sql)
    wanted = {*topic.fields, *(topic.key_columns or table.primary_key)}
    if any(
        not c.readable and (topic.all_columns or c.name in wanted) for c in table.columns.values()
    ):
        sql = f"GRANT SELECT ON {table.sql} TO {role};"
        yield Need(f"The role {role} may not read {table.sql} for the backfill.", sql)
    if table.hides_rows:
        sql = f"ALTER ROLE {role} BYPASSRLS;"
        yield Need(f"Row security would hide rows of {table.sql} from the backfill.", sql)


def identity(table: Table, *, new: bool) -> Iterator[Need]:
    """A partition that someone adds later must not stop the capture of everything else."""
    for name in table.without_identity:
        yield Need(
            f"{name} lacks REPLICA IDENTITY FULL, so changes would lack old and large values.",
            f"ALTER TABLE {name} REPLICA IDENTITY FULL;",
            "own" if table.owned else "missing" if new else "warning",
        )
