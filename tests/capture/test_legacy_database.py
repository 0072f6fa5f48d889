"""A database that someone else runs, as docs/legacy-database.md describes it."""

import re
from datetime import datetime
from decimal import Decimal

import msgspec
import psycopg
import pytest
from django.core import checks
from django.db import connections

from datastreams import capture
from datastreams.devstack.postgres import USER, Postgres
from datastreams.errors import DefinitionError
from datastreams.sources.capture import operations
from datastreams.sources.capture.source import CaptureSource
from datastreams.workers import State
from tests.capture.support import capturing, changes, in_state, latest, redeploy, streams
from tests.support.deployment import ROOT
from tests.support.services import connect
from tests.support.waiting import eventually


@pytest.fixture
def legacy(transactional_db, name, settings, monkeypatch):
    """The administrator's connection. The alias `legacy` is a role with no rights at all."""
    with connect() as server:
        server.execute(f"CREATE DATABASE {name}")
        server.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'p@ss w0rd;${{x}}'")
    theirs = {"NAME": name, "USER": name, "PASSWORD": "p@ss w0rd;${x}", "OPTIONS": {}}
    monkeypatch.setitem(connections.settings, "legacy", connections.settings["default"] | theirs)
    connections["legacy"] = connections.create_connection("legacy")
    settings.DATASTREAMS = settings.DATASTREAMS | {"PREFIX": f"{name}."}
    redeploy()
    with connect(name) as administrator:
        yield administrator
        ours = "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"
        eventually(lambda: not administrator.execute(f"{ours} AND active").rowcount)
        administrator.execute(f"SELECT pg_drop_replication_slot(slot_name) FROM ({ours}) s")


def run_printed_sql(administrator, printed):
    for line in re.findall(r"^    (?!ALTER SYSTEM)(.+)$", printed, re.MULTILINE):
        administrator.execute(line)


def test_the_how_to(legacy, name):
    legacy.execute(
        """
        CREATE SCHEMA "Sales";
        CREATE TABLE "Sales"."OrderLines" (
          "LineNo" int, "OrderId" int, "Price" numeric(8, 2), "Shipped" timestamp(3), "Cost" int,
          PRIMARY KEY ("OrderId", "LineNo")) PARTITION BY RANGE ("OrderId");
        CREATE TABLE "Sales".low PARTITION OF "Sales"."OrderLines" FOR VALUES FROM (0) TO (100);
        CREATE TABLE "Sales".high PARTITION OF "Sales"."OrderLines" FOR VALUES FROM (100) TO (200);
        INSERT INTO "Sales"."OrderLines" VALUES (1, 73, 13.50, '1970-01-20 10:00'),
          (2, 73, 1, NULL);
        CREATE TABLE keyless AS SELECT 1 AS n;
        """
    )
    page, declared = (ROOT / "docs/legacy-database.md").read_text(), {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], declared)
    lines, line = declared["lines"], declared["Line"]

    with capturing(lines, alias="legacy") as source:
        assert "lacks REPLICATION" in in_state(source, State.PAUSED)
        printed = streams("check")
        assert "Kafka: ok" in printed
        assert re.search(r"Error: \d+ things are missing", printed)
        alike = printed.replace(source.detail()["slot"], "datastreams_shop_erp")
        for shown in re.search(r"```text\n(.*?)```", page, re.DOTALL)[1].splitlines():
            # The test's server may have a limit already.
            assert shown in alike.replace(name, "reader") or "max_slot_wal" in shown
        assert not legacy.execute("SELECT FROM pg_publication").rowcount

        run_printed_sql(legacy, printed)
        assert "Database legacy: ok" in streams("check")
        in_state(source, State.RUNNING)
        legacy.execute("UPDATE keyless SET n = 2")
        legacy.execute('UPDATE "Sales"."OrderLines" SET "OrderId" = 173 WHERE "LineNo" = 2')
        assert b"Cost" not in bytes(changes(lines, 4)[0][1].envelope())
        assert latest(lines) == {
            (73, 1): line(73, 1, Decimal("13.50"), datetime.fromisoformat("1970-01-20 10:00")),
            (173, 2): line(173, 2, Decimal("1.00"), None),
        }
        slot = source.detail()["slot"]

    redeploy()
    eventually(lambda: f"remove-capture legacy --slot {slot}" in streams("check"))
    [warning] = [m for m in checks.run_checks(databases=["default"]) if slot in m.msg]
    assert warning.id == "datastreams.W001"
    removed = streams("remove-capture", "legacy", "--yes")
    assert f"Dropped the slot {slot}" in removed
    assert f'DROP PUBLICATION "{slot}"' in removed
    assert slot not in streams("check")


def test_an_existing_publication_is_used_as_it_is(legacy, name):
    legacy.execute(
        f"""
        CREATE TABLE ours (code text NOT NULL UNIQUE, n int);
        CREATE TABLE other (id int PRIMARY KEY);
        ALTER TABLE ours REPLICA IDENTITY FULL; ALTER ROLE {name} REPLICATION;
        CREATE PUBLICATION theirs FOR ALL TABLES; INSERT INTO ours VALUES ('old', 0)
        """
    )
    options = {"all_columns": True, "backfill": False, "key_columns": ["code"]}
    topic = capture("OURS", database="legacy", topic="t", publication="theirs", **options)
    with capturing(topic, alias="legacy"):
        legacy.execute("INSERT INTO other VALUES (1); INSERT INTO ours VALUES ('new', 1)")
        assert latest(topic) == {"new": {"code": "new", "n": 1}}
    operations.remove("legacy")
    assert legacy.execute("SELECT pubname FROM pg_publication").fetchall() == [("theirs",)]


@pytest.mark.parametrize(
    ("setup", "said"),
    [
        ("SELECT 1", "There is no table t."),
        ("CREATE VIEW t AS SELECT 1 id", "is a view"),
        ("CREATE TABLE t (id int)", "has no primary key"),
        ("CREATE TABLE t (n int PRIMARY KEY)", "has no column id"),
        ("CREATE TABLE t (id text PRIMARY KEY)", "The column id of public.t is text"),
        ("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE c () INHERITS (t)", "inherit from"),
        (
            "CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t ENABLE ROW LEVEL SECURITY",
            "BYPASSRLS",
        ),
        (
            "CREATE TABLE t (id int PRIMARY KEY, n int); CREATE PUBLICATION p FOR TABLE t (id)",
            "would make its updates fail",
        ),
    ],
)
def test_check_names_what_is_wrong_with_a_table(legacy, setup, said):
    class Row(msgspec.Struct):
        id: int

    legacy.execute(setup)
    capture("t", database="legacy", topic="t", row=Row)
    assert said in streams("check")


def test_check_names_what_the_server_lacks(legacy, tmp_path):
    server = Postgres(tmp_path / "server", {"wal_level": "replica", "max_replication_slots": "0"})
    server.start()
    try:
        server.wait()
        login = {"NAME": "postgres", "USER": USER, "PASSWORD": server.password, "PORT": server.port}
        connections.settings["legacy"].update(login)
        with psycopg.connect(server.url(), autocommit=True) as administrator:
            administrator.execute("CREATE TABLE t (id int PRIMARY KEY)")
        capture("t", database="legacy", topic="t", all_columns=True)
        printed = streams("check")
    finally:
        server.stop()
    assert "wal_level is replica" in printed
    assert "ALTER SYSTEM SET wal_level = logical;" in printed
    assert "No replication slot is free" in printed


def test_check_names_a_database_that_is_down(legacy):
    connections.settings["legacy"]["PASSWORD"] = "wrong"
    printed = streams("check")
    assert "Database legacy: not ready" in printed
    assert "password authentication failed" in printed


def test_mistakes_in_a_declaration():
    with pytest.raises(DefinitionError, match="needs row="):
        capture("t", topic="t")
    capture("t", database="nowhere", topic="a", all_columns=True, publication="one")
    capture("t", database="nowhere", topic="b", all_columns=True, publication="two")
    [source] = [each for each in CaptureSource.declared() if each.alias == "nowhere"]
    assert source.check() == [
        "A capture names the database 'nowhere', which is not in DATABASES.",
        "The captures of the database 'nowhere' must share one publication.",
        "The table t is captured twice; let the pipelines share one topic.",
    ]
