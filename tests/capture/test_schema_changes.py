"""Columns come, go and change, while the capture runs and while it is stopped."""

import msgspec
import pytest

from datastreams import capture
from datastreams.models import Parked
from datastreams.runtime.supervisor import current
from datastreams.workers import State
from tests.capture.support import capturing, changes, collecting, in_state, redeploy
from tests.support import kafka
from tests.support.waiting import eventually


def declare(name, **fields):
    redeploy()
    row = msgspec.defstruct("Row", [("id", int), *fields.items()])
    topic = capture(name, topic=name, row=row, key=int)
    return topic, *collecting(name, topic)


def plain(rows):
    return {key: msgspec.structs.astuple(row)[1:] for key, row in rows.copy().items()}


def stage():
    return next(worker for worker in current().workers if worker.pipeline)


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize(
    ("alter", "later", "fixed", "expected"),
    [
        ("DROP size", "(3)", {}, [(), (), ()]),
        ("RENAME size TO width", "(3, 30)", {"width": int}, [(10,), (20,), (30,)]),
        ("ALTER size TYPE text", "(3, 'XL')", {"size": str}, [("10",), ("20",), ("XL",)]),
    ],
)
def test_losing_a_needed_column_pauses_until_the_fix(
    sql, name, stopped, alter, later, fixed, expected
):
    sql.execute(f"CREATE TABLE {name} (id int PRIMARY KEY, size int)")
    change = (
        f"INSERT INTO {name} VALUES (2, 20); ALTER TABLE {name} {alter};"
        f"INSERT INTO {name} VALUES {later}"
    )
    topic, collect, before = declare(name, size=int)
    sql.execute(f"INSERT INTO {name} VALUES (1, 10)")
    if stopped:
        with capturing(topic) as source:
            in_state(source, State.RUNNING)
        sql.execute(change)
    with capturing(topic, collect) as source:
        if not stopped:
            in_state(source, State.RUNNING)
            sql.execute(change)
        assert f"column size of {name}" in in_state(stage(), State.PAUSED)
        in_state(source, State.RUNNING)
    assert 3 not in before

    topic, collect, after = declare(name, **fixed)
    with capturing(topic, collect):
        eventually(lambda: (before | after).keys() == {1, 2, 3})
    assert plain(after)[3] == expected[2]
    assert not Parked.objects.exists()
    # A new pipeline, which starts at the earliest record, can read them all too.
    assert plain({key: change.after for key, change in changes(topic, 3)}) == dict(
        enumerate(expected, 1)
    )


def test_an_added_column_is_harmless_and_stays_out_until_declared(sql, name):
    sql.execute(f"CREATE TABLE {name} (id int PRIMARY KEY)")
    topic, collect, rows = declare(name)
    with capturing(topic, collect) as source:
        in_state(source, State.RUNNING)
        sql.execute(f"ALTER TABLE {name} ADD note text; INSERT INTO {name} VALUES (1, 'private')")
        eventually(lambda: 1 in rows)
    assert b"private" not in kafka.read(name)[0].value()

    sql.execute(f"INSERT INTO {name} VALUES (2, 'public')")
    topic, _, _ = declare(name, note=str | None)
    with capturing(topic):
        assert {key: c.after.note for key, c in changes(topic, 2)} == {1: None, 2: "public"}


def test_all_columns_takes_one_that_is_added(sql, name):
    sql.execute(f"CREATE TABLE {name} (id int PRIMARY KEY)")
    topic = capture(name, topic=name, all_columns=True)
    with capturing(topic) as source:
        in_state(source, State.RUNNING)
        sql.execute(f"ALTER TABLE {name} ADD price numeric; INSERT INTO {name} VALUES (1, 2.50)")
        [(key, change)] = changes(topic, 1)
    assert (key, change.after) == (1, {"id": 1, "price": "2.50"})


def test_older_changes_keep_their_nulls_and_keys(sql, name):
    sql.execute(f"CREATE TABLE {name} (code int PRIMARY KEY, size int, note text)")
    topic = capture(name, topic=name, all_columns=True)
    with capturing(topic) as source:
        in_state(source, State.RUNNING)
    sql.execute(
        f"INSERT INTO {name} VALUES (1); UPDATE {name} SET size = 5, note = 'x', code = 2;"
        f"ALTER TABLE {name} ALTER size SET NOT NULL, ALTER note SET NOT NULL;"
        f"ALTER TABLE {name} RENAME code TO number; UPDATE {name} SET size = 6"
    )
    with capturing(topic):
        found = sorted(changes(topic, 4), key=lambda pair: pair[0])
    assert [(key, change.op) for key, change in found] == [(1, "c"), (1, "d"), (2, "c"), (2, "u")]
    assert found[0][1].after == {"code": 1, "size": None, "note": None}
    assert {message.key() for message in kafka.read(name)} == {b'{"code":1}', b'{"code":2}'}
