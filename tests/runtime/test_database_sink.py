import datetime
import json
import uuid
from decimal import Decimal

import msgspec
import pytest
from django.db import connection, models

from datastreams import Topic, formats
from datastreams.models import Parked
from datastreams.sinks.base import DatabaseFunction
from datastreams.sinks.model import ModelSink
from tests.runtime.helpers import caught_up, delete_topic, deliver, parked, replay, send, stage
from tests.support.kafka import produce
from tests.support.running import running
from tests.support.services import connect
from tests.support.waiting import eventually

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def rows(name):
    topic = Topic(name, key=formats.Text(int), value=dict, partitions=1)
    topic.ensure()
    return topic


def put(topic, *pairs):
    produce(topic.name, [(b"%d" % key, row and json.dumps(row).encode()) for key, row in pairs])


def table(model, *columns):
    return list(model.objects.order_by("pk").values_list(*columns))


def test_one_bad_row_costs_only_itself_and_what_it_holds(rows, make_model):
    model = make_model(name=models.CharField(max_length=5))
    put(rows, *[(n, {"id": n, "name": "too long" if n == 37 else "fine"}) for n in range(100)])
    put(rows, (37, {"id": 37, "name": "later"}))
    with running(deliver(rows, ModelSink(model))):
        eventually(lambda: caught_up(rows))
    assert table(model, "id") == [(n,) for n in range(100) if n != 37]
    dead, held = Parked.objects.order_by("offset")
    assert (dead.offset, dead.state, dead.attempts, held.state) == (37, "dead", 1, "held")
    assert "value too long for type character varying(5)" in dead.error


def test_upserts_and_deletes_apply_in_order(rows, make_model):
    model = make_model(name=models.TextField(), stock=models.IntegerField(default=7))
    put(rows, (1, {"name": "a"}), (1, {"name": "b"}), (2, {"name": "c", "stock": 1}), (1, None))
    put(rows, (1, {"name": "d"}), (3, {"name": "e"}), (3, None), (2, {"name": "f"}), (4, None))
    with running(deliver(rows, ModelSink(model))):
        eventually(lambda: caught_up(rows))
    assert (table(model, "id", "name", "stock"), parked()) == ([(1, "d", 7), (2, "f", 1)], [])


def test_values_arrive_as_they_were(name, make_model):
    class Row(msgspec.Struct):
        id: uuid.UUID
        price: Decimal | None
        at: datetime.datetime | None
        data: dict | None
        blob: bytes | None
        text: str | None

    model = make_model(
        id=models.UUIDField(primary_key=True),
        price=models.DecimalField(max_digits=30, decimal_places=2, null=True, default=7),
        at=models.DateTimeField(null=True),
        data=models.JSONField(null=True),
        blob=models.BinaryField(null=True),
        text=models.TextField(null=True),
    )
    at = datetime.datetime.fromisoformat("1969-07-20T21:17:40.000001+01:00")
    price, text = Decimal("-1234567890123456789012.30"), "'\"\\{,}NULL é" * 20_000
    full = Row(uuid.UUID(int=1), price, at, {"a": [1, None]}, b"\0\xff", text)
    empty = Row(uuid.UUID(int=2), None, None, None, None, None)
    topic = Topic(name, key=uuid.UUID, value=Row, partitions=1)
    for row in (full, empty):
        topic.publish(row.id, row)
    with running(deliver(topic, ModelSink(model))):
        eventually(lambda: caught_up(topic))
    assert [Row(*row) for row in table(model, *Row.__struct_fields__)] == [full, empty]


def test_text_that_looks_like_array_syntax_stays_text(rows, make_model):
    model = make_model(name=models.TextField(null=True), flag=models.BooleanField())
    names = ["NULL", "null", None, "", " a, b ", "{c}", "it's 100 %s", "é😀"]
    put(rows, *[(n, {"id": n, "name": name, "flag": n > 3}) for n, name in enumerate(names)])
    with running(deliver(rows, ModelSink(model))):
        eventually(lambda: caught_up(rows))
    assert table(model, "name", "flag") == [(name, n > 3) for n, name in enumerate(names)]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"colour": "red"}, "no column for the field 'colour'"),
        ({"count": "many"}, "expected a number"),
        ({"count": 2**40}, "out of range"),
        ({"count": 1.5}, "whole number"),
        ({"count": None}, "not-null"),
    ],
)
def test_a_value_that_cannot_be_stored_is_dead_at_once(rows, make_model, row, words):
    model = make_model(count=models.IntegerField())
    put(rows, (1, row))
    with running(deliver(rows, ModelSink(model))):
        letter = eventually(Parked.objects.first)
    assert (letter.state, letter.attempts) == ("dead", 1)
    assert words in letter.error


def test_a_missing_parent_is_retried(rows, make_model):
    parent = make_model()
    child = make_model(parent=models.ForeignKey(parent, models.CASCADE))
    put(rows, (1, {"parent_id": 5}))
    with running(deliver(rows, ModelSink(child))):
        eventually(Parked.objects.filter(state="dead", attempts=3).exists)
        parent.objects.create(id=5)
        replay()
        eventually(lambda: table(child, "parent_id") == [(5,)] and not parked())


def appending(model):
    """Not idempotent, so a record that is written twice shows."""
    return DatabaseFunction(lambda record: model.objects.create(value=record.value))


def end_connections(server):
    server.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s AND pid <> %s",
        [connection.settings_dict["NAME"], connection.connection.info.backend_pid],
    )


def test_ended_connections_cause_no_duplicate_and_no_letter(topic, make_model):
    model, values = make_model(value=models.TextField()), [f"A{n}" for n in range(3000)]
    with running(deliver(topic, appending(model))), connect() as server:
        for start in range(0, 3000, 1000):
            send(topic, *values[start : start + 1000])
            eventually(lambda start=start: model.objects.count() > start)
            end_connections(server)
        eventually(lambda: caught_up(topic))
    assert (table(model, "value"), parked()) == ([(value,) for value in values], [])


def test_a_read_only_database_is_an_outage(topic, make_model):
    model, database = make_model(value=models.TextField()), connection.settings_dict["NAME"]
    with running(deliver(topic, appending(model))) as supervisor, connect() as server:
        server.execute(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
        try:
            end_connections(server)
            send(topic, "A1", "A2")
            eventually(lambda: "read-only" in stage(supervisor).reason)
            assert stage(supervisor).state == "waiting"
        finally:
            server.execute(f"ALTER DATABASE {database} RESET default_transaction_read_only")
            end_connections(server)
        eventually(lambda: caught_up(topic))
    assert (table(model, "value"), parked()) == ([("A1",), ("A2",)], [])


def test_a_topic_made_anew_reaches_the_table(topic, make_model):
    model = make_model(value=models.TextField())
    send(topic, "A1", "A2", "A3")
    with running(deliver(topic, appending(model))):
        eventually(lambda: caught_up(topic))
    delete_topic(topic)
    send(topic, "B1")
    with running(deliver(topic, appending(model))):
        eventually(lambda: table(model, "value") == [("A1",), ("A2",), ("A3",), ("B1",)])
