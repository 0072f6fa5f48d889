import contextlib
import json
import secrets
import subprocess
import sys
from decimal import Decimal

import pytest
from confluent_kafka import TopicPartition
from django.contrib.auth.models import Group, Permission
from django.contrib.contenttypes.models import ContentType
from django.db import connection

from datastreams import capture, pipeline
from datastreams.formats.debezium import Change, Origin
from datastreams.kafka import clients, cluster
from datastreams.records import ID_HEADER
from datastreams.sinks import ModelSink
from datastreams.sources.capture.database import slot_name
from datastreams.sources.capture.rows import row_type
from datastreams.sources.capture.source import CaptureSource
from datastreams.workers import State
from tests.capture.support import (
    Item,
    capturing,
    changes,
    collecting,
    in_state,
    items,
    latest,
    streams,
)
from tests.support import kafka
from tests.support.deployment import ROOT
from tests.support.running import running
from tests.support.services import connect
from tests.support.waiting import eventually


def test_backfill_then_stream(sql, name):
    topic = items(sql, name)
    large = secrets.token_hex(50_000)
    sql.execute(f"INSERT INTO {name} VALUES (1, %s, -12.30, NULL)", [large])
    with capturing(topic) as source:
        sql.execute(f"INSERT INTO {name} VALUES (2, NULL, -12.30, NULL)")
        sql.execute(f"UPDATE {name} SET rank = 3 WHERE id = 1")
        sql.execute(f"UPDATE {name} SET id = 3 WHERE id = 2")
        in_state(source, State.RUNNING)
        found = sorted(changes(topic, 5), key=lambda pair: pair[0])
    assert [(key, change.op) for key, change in found] == [
        (1, "r"),
        (1, "u"),
        (2, "c"),
        (2, "d"),
        (3, "c"),
    ]
    backfilled, updated, created, deleted, _ = (change for _, change in found)
    assert backfilled.after == updated.before == Item(1, large, Decimal("-12.30"), None)
    assert updated.after == Item(1, large, Decimal("-12.30"), 3)
    assert created.after == deleted.before == Item(2, None, Decimal("-12.30"), None)
    assert str(backfilled.after.amount) == str(created.after.amount) == "-12.30"
    assert source.handled == 5

    messages = kafka.read(topic.name)
    assert [m.key() for m in messages if m.value() is None] == [b'{"id":2}']
    assert len({dict(m.headers())[ID_HEADER] for m in messages if m.value()}) == 5
    assert not any(b"hidden" in (m.value() or b"") for m in messages)
    envelope = json.loads(bytes(created.envelope()))
    assert [*envelope] == [
        "before",
        "after",
        "source",
        "transaction",
        "op",
        "ts_ms",
        "ts_us",
        "ts_ns",
    ]
    assert envelope["after"] == {"id": 2, "note": None, "amount": "-12.30", "rank": None}

    sql.execute(f"DELETE FROM {name} WHERE id = 1")
    with capturing(topic):
        eventually(lambda: latest(topic).keys() == {3})
    assert len(changes(topic, 6)) == 6, "a clean stop repeats nothing"


def test_a_row_committed_after_ready_arrives_once(sql, name):
    """Also in a table that the backfill has yet to reach."""
    topics = [items(sql, f"{name}_{letter}") for letter in "ab"]
    for topic in topics:
        sql.execute(f"INSERT INTO {topic.table} SELECT generate_series(1, 8000)")
    with capturing(*topics) as source:
        for topic in topics:
            sql.execute(f"INSERT INTO {topic.table} VALUES (0)")
        progress = source.detail()["backfill"]
        eventually(lambda: source.handled >= 16_002)
    assert [progress[topic.name]["total"] for topic in topics if progress] in ([8000, 8000], [])
    for topic in topics:
        assert [change.op for key, change in changes(topic, 8001) if key == 0] == ["c"]


def test_a_table_added_later_is_backfilled_and_others_miss_nothing(sql, name):
    first, second = items(sql, f"{name}_a", backfill=False), items(sql, f"{name}_b")
    sql.execute(f"INSERT INTO {first.table} VALUES (1); INSERT INTO {second.table} VALUES (1)")
    with capturing(first) as source:
        in_state(source, State.RUNNING)
    sql.execute(f"INSERT INTO {first.table} VALUES (2)")
    with connect(connection.settings_dict["NAME"], autocommit=False) as other:
        other.execute(f"INSERT INTO {second.table} VALUES (2)")
        with capturing(first, second) as source:
            assert "locked by an open transaction" in in_state(source, State.WAITING)
            other.commit()
            assert {key for key, _ in changes(second, 2)} == {1, 2}
            assert [key for key, _ in changes(first, 1)] == [2]

    with capturing(second) as source:
        in_state(source, State.RUNNING)
    published = sql.execute("SELECT tablename FROM pg_publication_tables").fetchall()
    assert published == [(second.table,)]


def test_a_model_is_mirrored_through_a_truncate(sql, name):
    sql.execute(f"CREATE TABLE {name} (id int PRIMARY KEY, name text)")
    sql.execute(f"INSERT INTO {name} VALUES (1, 'a'), (2, 'b')")
    topic = capture(name, topic=name, row=row_type(Group), key=int)

    @pipeline(name)
    def mirror(flow):
        flow.table(topic).to(ModelSink(Group))

    def mirrored():
        return dict(Group.objects.values_list("id", "name"))

    with capturing(topic, mirror):
        eventually(lambda: mirrored() == {1: "a", 2: "b"})
        sql.execute(
            f"BEGIN; INSERT INTO {name} VALUES (3, 'c'); TRUNCATE {name};"
            f"INSERT INTO {name} VALUES (2, 'new'), (4, 'd'); COMMIT"
        )
        eventually(lambda: mirrored() == {2: "new", 4: "d"})
    deleted = {key: change.before.name for key, change in changes(topic, 8) if change.op == "d"}
    assert deleted == {1: "a", 2: "b", 3: "c"}


def test_a_truncate_of_rows_that_kafka_no_longer_has_stops(sql, name):
    topic = items(sql, name, partitions=1)
    with capturing(topic) as source:
        sql.execute(f"INSERT INTO {name} VALUES (1), (2)")
        changes(topic, 2)
        for done in clients.admin().delete_records([TopicPartition(name, 0, 1)]).values():
            done.result()
        assert cluster.offsets(name, [0], "earliest") == {0: 1}
        sql.execute(f"TRUNCATE {name}; INSERT INTO {name} VALUES (3)")
        reason = in_state(source, State.PAUSED)
        assert f"{name} was truncated" in reason
        assert f"streams backfill {name}" in reason
        streams("backfill", name)
        in_state(source, State.RUNNING)
        eventually(lambda: latest(topic).keys() == {3})


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("SELECT pg_drop_replication_slot('{slot}')", "is gone"),
        ("DROP PUBLICATION {slot}", "taken out of the publication"),
        (
            "ALTER TABLE {0} RENAME TO {0}_old; CREATE TABLE {0} (LIKE {0}_old INCLUDING ALL)",
            "replaced",
        ),
    ],
)
def test_missed_changes_stop_it_until_a_backfill_brings_the_sink_right(sql, name, damage, cause):
    topic = items(sql, name)
    collect, rows = collecting(name, topic)
    sql.execute(f"INSERT INTO {name} VALUES (1), (2)")
    with capturing(topic) as source:
        in_state(source, State.RUNNING)
    eventually(
        lambda: (
            not sql.execute(
                "SELECT FROM pg_replication_slots WHERE active AND slot_name = %s",
                [slot_name("default")],
            ).rowcount
        )
    )
    sql.execute(damage.format(name, slot=slot_name("default")))
    sql.execute(f"DELETE FROM {name}; INSERT INTO {name} VALUES (2, 'new'), (3, 'new')")
    with capturing(topic, collect) as source:
        reason = in_state(source, State.PAUSED)
        assert cause in reason
        assert f"streams backfill {name}" in reason
        assert "Asked for a backfill" in streams("backfill", name)
        eventually(
            lambda: {key: row.note for key, row in rows.copy().items()} == {2: "new", 3: "new"}
        )
        sql.execute(f"INSERT INTO {name} VALUES (4)")
        eventually(lambda: 4 in rows)


def test_backfill_sends_a_table_again_while_it_runs(sql, name):
    topic = items(sql, name, backfill=False)
    sql.execute(f"INSERT INTO {name} VALUES (1)")
    assert "has not run yet" in streams("backfill", name)
    assert "Error: There is no capture named 'nope'" in streams("backfill", "nope")
    with capturing(topic):
        sql.execute(f"INSERT INTO {name} VALUES (2)")
        changes(topic, 1)
        streams("backfill", name)
        changes(topic, 3)
        sql.execute(f"INSERT INTO {name} VALUES (3)")
        found = [(key, change.op) for key, change in changes(topic, 4)]
    assert sorted(found) == [(1, "r"), (2, "c"), (2, "r"), (3, "c")]


def test_the_slot_advances_while_the_table_is_idle(sql, name):
    with capturing(items(sql, name)) as source:
        in_state(source, State.RUNNING)
        sql.execute(
            f"CREATE TABLE {name}_busy (pad text);"
            f"ALTER TABLE {name}_busy ALTER pad SET STORAGE EXTERNAL"
        )
        sql.execute(
            f"INSERT INTO {name}_busy SELECT repeat('x', 1000000) FROM generate_series(1, 200)"
        )
        sql.execute(f"DROP TABLE {name}_busy")
        [end] = sql.execute("SELECT pg_current_wal_lsn()").fetchone()
        passed = "SELECT {} >= %s FROM pg_replication_slots WHERE slot_name = %s"
        place = [end, slot_name("default")]
        eventually(lambda: sql.execute(passed.format("confirmed_flush_lsn"), place).fetchone()[0])
        assert source.detail()["retained_wal_bytes"] > 0
        sql.execute("CHECKPOINT")  # PostgreSQL would get to the same in its own time
        eventually(lambda: sql.execute(passed.format("restart_lsn"), place).fetchone()[0])


def test_a_change_over_the_limit_stops_it_and_is_not_lost(sql, name, settings):
    topic = items(sql, name)
    sql.execute(f"INSERT INTO {name} VALUES (1, repeat('x', 7000000))")
    with capturing(topic) as source:
        sql.execute(f"INSERT INTO {name} VALUES (73, repeat('x', 9000000))")
        reason = in_state(source, State.PAUSED)
    assert f'row {{"id":73}} of public.{name}' in reason
    assert "MAX_RECORD_BYTES" in reason

    settings.DATASTREAMS = settings.DATASTREAMS | {"MAX_RECORD_BYTES": 10_000_000}
    with capturing(topic):
        assert {key: len(change.after.note) for key, change in changes(topic, 2)} == {
            1: 7_000_000,
            73: 9_000_000,
        }


def test_a_standby_takes_over_and_a_cut_connection_is_made_again(sql, name):
    topic = items(sql, name)
    standby = CaptureSource("default", [topic])
    with contextlib.ExitStack() as second:
        with capturing(topic) as owner:
            in_state(owner, State.RUNNING)
            second.enter_context(running(standby))
            in_state(standby, State.STANDBY)
            assert "still capturing" in streams("remove-capture", "default", "--yes")
            sql.execute(f"INSERT INTO {name} VALUES (1)")
            changes(topic, 1)
        sql.execute(f"INSERT INTO {name} VALUES (2)")
        assert sorted(key for key, _ in changes(topic, 2)) == [1, 2]
        sql.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND application_name ILIKE 'debezium%'"
        )
        sql.execute(f"INSERT INTO {name} VALUES (3)")
        eventually(lambda: latest(topic).keys() == {1, 2, 3})


def test_rows_of_a_model_have_its_attributes(sql, name):
    topic = capture(Permission, topic=name)
    expected = Permission.objects.create(
        name="Can fly", codename="fly", content_type=ContentType.objects.create(model=name)
    )
    with capturing(topic):
        eventually(lambda: expected.pk in latest(topic))
    row = latest(topic)[expected.pk]
    assert (row.codename, row.content_type_id) == ("fly", expected.content_type_id)


def test_declaring_a_capture_loads_no_java(services):
    program = (
        "import sys, django; django.setup(); from django.core.management import call_command\n"
        "from datastreams import registry; call_command('check'); assert registry.sources\n"
        "try: call_command('streams', '--help')\n"
        "except SystemExit: print(sorted({'jpype', 'pydbzengine'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.endswith("\n[]\n"), done.stderr


def test_an_interrupted_backfill_starts_over_and_misses_no_delete(sql, name, settings):
    """Row 300 is over the limit, which interrupts it at a known place."""
    topic = items(sql, name)
    sql.execute(
        f"INSERT INTO {name} SELECT n, repeat('x', CASE n WHEN 300 THEN 200000 ELSE 50000 END)"
        " FROM generate_series(1, 400) n"
    )
    topic.ensure()
    usual = settings.DATASTREAMS
    settings.DATASTREAMS = usual | {"MAX_RECORD_BYTES": 100_000}
    with capturing(topic) as source:
        in_state(source, State.PAUSED)
    assert 1 in latest(topic)
    assert 400 not in latest(topic)

    sql.execute(f"DELETE FROM {name} WHERE id = 1")
    settings.DATASTREAMS = usual
    with capturing(topic) as source:
        in_state(source, State.RUNNING)
    assert latest(topic).keys() == set(range(2, 401))
    repeats = [dict(m.headers())[ID_HEADER] for m in kafka.read(name) if m.key() == b'{"id":2}']
    assert len(repeats) == 2
    assert repeats[0] == repeats[1]


def test_a_backfill_deletes_no_rows_that_another_writer_sent(sql, name):
    topic = items(sql, name)
    theirs = Change(None, Item(1, "theirs", None, None), "c", Origin(name="connect", lsn=1))
    kafka.produce(name, [(topic.key.encode(1), topic.value.encode(theirs))])
    with capturing(topic) as source:
        in_state(source, State.RUNNING)
    assert latest(topic) == {1: theirs.after}
