"""Confluent's wire format, against a real registry and beside Confluent's own serializers."""

import json
from datetime import date
from decimal import Decimal

import pytest
import requests
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext

from datastreams import Blocked, Retry, Topic, Unavailable, pipeline
from datastreams.formats import Avro, ConfluentAvro
from datastreams.models import Parked
from tests.formats.apicurio import apicurio
from tests.formats.samples import DATE, MONEY, ORDER, ORDER_SCHEMA, Line, Order, record
from tests.support.kafka import produce
from tests.support.receiver import HANG_UP, Receiver, Reply
from tests.support.running import running
from tests.support.waiting import eventually

LINE = record("Line", item="string", price=MONEY)
FERN = Line("fern", Decimal("12.30"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with apicurio(tmp_path_factory.mktemp("registry")) as url:
        yield url


@pytest.fixture
def use(settings):
    def use(url, **options):
        settings.DATASTREAMS = settings.DATASTREAMS | {
            "SCHEMA_REGISTRY_URL": url,
            "SCHEMA_REGISTRY": options,
        }

    return use


@pytest.fixture
def registry(server, use):
    use(server)
    return server


def register(url, subject, schema, **more):
    body = {"schema": json.dumps(schema), **more}
    reply = requests.post(f"{url}/subjects/{subject}/versions", json=body, timeout=60)
    assert reply.ok, reply.text
    return reply.json()["id"].to_bytes(5)


def test_confluents_serializers_and_ours_read_each_other(registry):
    orders = Topic(
        "orders", key=ConfluentAvro({"type": "long"}), value=ConfluentAvro(ORDER_SCHEMA, Order)
    )
    _, key, value, _ = orders.encode(7, ORDER)
    plain = Avro(ORDER_SCHEMA).decode(value[5:])

    client = SchemaRegistryClient({"url": registry})
    by_topic = {"subject.name.strategy.type": "TOPIC"}
    assert {"orders-key", "orders-value"} <= set(client.get_subjects())
    read = AvroDeserializer(client, conf=by_topic)
    assert read(key, SerializationContext("orders", "key")) == 7
    assert read(value, SerializationContext("orders", "value")) == plain
    write = AvroSerializer(client, ORDER_SCHEMA.read_text(), conf=by_topic)
    assert orders.value.decode(write(plain, SerializationContext("theirs", "value"))) == ORDER


def test_each_version_reads_the_other(registry):
    newer = record("Line", since=(DATE, {"default": 0}), item="string", price=MONEY)
    old = ConfluentAvro(LINE, Line, subject="evolving")
    new = ConfluentAvro(newer, subject="evolving")
    fields = {"item": "fern", "price": Decimal("12.30")}
    assert new.decode(old.encode(FERN)) == fields | {"since": date(1970, 1, 1)}
    assert old.decode(new.encode(fields | {"since": date(2026, 1, 1)})) == FERN
    with pytest.raises(Exception, match="No default value for field colour"):
        ConfluentAvro(record("Line", colour="string")).decode(old.encode(FERN))


def test_a_refused_schema_waits_for_a_person(registry):
    register(registry, "strict", LINE)
    requests.put(f"{registry}/config/strict", json={"compatibility": "BACKWARD"}, timeout=60)
    with pytest.raises(Blocked, match="refuses the schema for strict"):
        ConfluentAvro(record("Line", item="int"), subject="strict").encode({"item": 1})


def test_it_can_be_told_to_register_nothing(registry):
    format = ConfluentAvro(LINE, Line, subject="governed", register=False)
    with pytest.raises(Blocked, match="not registered under governed"):
        format.encode(FERN)
    header = register(registry, "governed", LINE)
    assert format.encode(FERN)[:5] == header


def test_a_schema_may_refer_to_another_subject(use):
    """These answers are scripted, in the shape that Confluent's client reads."""
    answers = {
        "/schemas/ids/2": {
            "schema": json.dumps(record("Cart", line="Line")),
            "references": [{"name": "Line", "subject": "line", "version": 3}],
        },
        "/subjects/line/versions/3": {
            "subject": "line",
            "version": 3,
            "id": 1,
            "schema": json.dumps(LINE),
        },
        "/schemas/ids/3": {"schema": 'syntax = "proto3";', "schemaType": "PROTOBUF"},
    }
    with Receiver(lambda request: Reply(200, answers[request.path.partition("?")[0]])) as scripted:
        use(scripted.url)
        carts, data = ConfluentAvro(record("Cart", line=LINE)), Avro(LINE, Line).encode(FERN)
        for _ in range(3):
            assert carts.decode(b"\0\0\0\0\2" + data)["line"]["item"] == "fern"
        assert len(scripted.requests) == 2
        with pytest.raises(ValueError, match="schema 3 is PROTOBUF"):
            carts.decode(b"\0\0\0\0\3" + data)


@pytest.mark.parametrize(
    "answer",
    [500, 401, Reply(404, b"<h1>No such page</h1>"), Reply(200, b"<h1>Log in"), 200, HANG_UP],
)
def test_a_registry_that_does_not_work_is_no_fault_of_a_record(use, answer):
    with Receiver(lambda request: answer) as broken:
        use(broken.url, **{"basic.auth.user.info": "reader:hush"})
        with pytest.raises(Unavailable, match="The schema registry") as raised:
            ConfluentAvro(LINE).decode(b"\0\0\0\0\1")
        assert broken.requests[0].headers["Authorization"] == "Basic cmVhZGVyOmh1c2g="
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("url", "words"),
    [("", "SCHEMA_REGISTRY_URL is not set"), ("me:hush@host", "https://host:8081")],
)
def test_a_missing_setting_is_named(use, url, words):
    use(url)
    with pytest.raises(Blocked, match=words) as raised:
        ConfluentAvro(LINE).decode(b"\0\0\0\0\1")
    assert "hush" not in str(raised.value)


@pytest.mark.django_db(transaction=True)
def test_bad_records_are_dead_letters_and_an_outage_makes_none(server, use, name):
    def forward(request):
        reply = requests.get(server + request.path, timeout=60)
        return Reply(reply.status_code, reply.content)

    good = register(server, name, LINE) + Avro(LINE, Line).encode(FERN)
    with Receiver(forward) as front:
        use(front.url)
        lines, arrived = Topic(name, value=ConfluentAvro(LINE, Line), partitions=1), []

        @pipeline(name, retry=Retry(max_outage_delay=0.3))
        def reading(flow):
            flow.stream(lines).to(lambda record: arrived.append(record.value))

        def letters():
            return dict(Parked.objects.filter(state="dead").values_list("offset", "error"))

        with running(reading) as supervisor:
            produce(name, [(b"a", (999_999).to_bytes(5) + good[5:]), (b"b", b"\0\0\0")])
            eventually(lambda: len(letters()) == 2)
            assert "has no schema 999999" in letters()[0]
            assert "zero byte and a schema id" in letters()[1]

            front.respond = lambda request: 503
            produce(name, [(b"c", good)])
            eventually(lambda: sum(each.status == 503 for each in front.requests) > 4)
            [stage] = (worker for worker in supervisor.workers if worker.pipeline)
            eventually(lambda: "The schema registry answered HTTP 503" in stage.reason)
            assert (arrived, Parked.objects.count()) == ([], 2)

            front.respond = forward
            eventually(lambda: arrived == [FERN])
            assert Parked.objects.count() == 2
