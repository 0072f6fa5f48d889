import json
import secrets
from decimal import Decimal

import msgspec

from datastreams import capture
from datastreams.records import ID_HEADER
from datastreams.workers import State
from tests.capture.support import capturing, changes, in_state, latest
from tests.support import kafka
from tests.support.waiting import eventually


class Item(msgspec.Struct):
    id: int
    note: str | None
    amount: Decimal | None
    rank: int | None


def items(sql, name, **options):
    sql.execute(
        f"CREATE TABLE {name} (id int PRIMARY KEY, note text, amount numeric(8, 2),"
        " rank int DEFAULT 7, secret text DEFAULT 'hidden')"
    )
    return capture(name, topic=name, row=Item, key=int, **options)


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
