"""What PostgreSQL's catalog says about a captured table."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from datastreams.sources.capture.database import Database


class Column(NamedTuple):
    name: str
    number: int
    #: As in `pg_type`, with a domain's base type for the domain.
    type: str
    readable: bool
    #: Its values have no fixed size.
    varying: bool


@dataclass(frozen=True)
class Table:
    oid: int
    schema: str
    name: str
    #: Quoted for SQL, with its schema.
    sql: str
    kind: str
    logged: bool
    inherited: bool
    owned: bool
    reachable: bool
    hides_rows: bool
    primary_key: list[str]
    #: It and those of its partitions that lack REPLICA IDENTITY FULL, quoted for SQL.
    without_identity: list[str]
    publications: list[str]
    #: Publications that list its columns. With one, REPLICA IDENTITY FULL makes updates fail.
    narrowed_by: list[str]
    #: Generated columns are left out, as they are from the stream.
    columns: dict[str, Column]


_TABLE = """
SELECT c.oid, nspname, relname, quote_ident(nspname) || '.' || quote_ident(relname), relkind,
  relpersistence = 'p', relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
  pg_has_role(relowner, 'USAGE'), has_schema_privilege(n.oid, 'USAGE'), row_security_active(c.oid),
  ARRAY(SELECT attname::text
        FROM pg_constraint, unnest(conkey) WITH ORDINALITY k(number, place), pg_attribute
        WHERE conrelid = c.oid AND contype = 'p' AND attrelid = c.oid AND attnum = number
        ORDER BY place),
  ARRAY(WITH RECURSIVE tree(oid) AS (
          SELECT c.oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid)
        SELECT relnamespace::regnamespace || '.' || quote_ident(relname)
        FROM tree JOIN pg_class USING (oid) WHERE relreplident <> 'f' ORDER BY 1),
  ARRAY(SELECT pubname::text FROM pg_publication_tables
        WHERE schemaname = nspname AND tablename = relname AND rowfilter IS NULL),
  ARRAY(SELECT pubname::text FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid
        WHERE prrelid = c.oid AND prattrs IS NOT NULL AND (pubupdate OR pubdelete))
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relname = ANY(%(table)s) AND coalesce(nspname = ANY(%(schema)s), pg_table_is_visible(c.oid))
ORDER BY array_position(%(table)s, relname::text), array_position(%(schema)s, nspname::text)
"""

_COLUMNS = """
WITH RECURSIVE typed AS (
  SELECT attname, attnum, attlen, atttypid AS type, '' AS dimension FROM pg_attribute
  WHERE attrelid = %(oid)s AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
  UNION SELECT attname, attnum, attlen, greatest(typbasetype, typelem),
    CASE typtype WHEN 'd' THEN dimension ELSE '_' END
  FROM typed JOIN pg_type t ON t.oid = type WHERE typtype = 'd' OR typcategory = 'A')
SELECT attname, attnum, dimension || typname,
  has_column_privilege(%(oid)s::oid, attnum, 'SELECT'), attlen < 0
FROM typed JOIN pg_type t ON t.oid = type WHERE typtype <> 'd' AND typcategory <> 'A'
ORDER BY attnum
"""


def quote(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def find(database: Database, name: str) -> Table | None:
    """Look up `table` or `schema.table`. A part with no quotes is as typed, else in lower case."""
    parts = [
        [quoted.replace('""', '"')] if quoted else [bare, bare.lower()]
        for quoted, bare in re.findall(r'"((?:[^"]|"")+)"|([^."]+)', name)
    ]
    if len(parts) not in (1, 2):
        return None
    found = database.one(_TABLE, {"table": parts[-1], "schema": parts[0] if parts[1:] else None})
    if found is None:
        return None
    columns = {row[0]: Column(*row) for row in database.execute(_COLUMNS, {"oid": found[0]})}
    return Table(*found, columns=columns)  # type: ignore[misc]
