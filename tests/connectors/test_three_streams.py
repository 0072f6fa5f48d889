"""The three streams under `serve`, as they are deployed."""

import json
import uuid
from decimal import Decimal
from types import SimpleNamespace

import pytest
import requests
import zeep

from datastreams.devstack.daemons import free_port
from tests.support.kafka import produce, read
from tests.support.waiting import eventually

PIPELINES = "database-to-rest,soap-to-db,event-to-file"
INSERT = "INSERT INTO order_product (product_name, product_quantity) VALUES (%s, 2) RETURNING id"


@pytest.fixture(scope="module")
def app(module_deploy, tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("flights")
    deployment = module_deploy(REST_ENDPOINT_URL=f"http://127.0.0.1:{port}", FLIGHTS_DIR=folder)
    [(old,)] = deployment.sql(INSERT, ["hush from before"])
    server = deployment.start("serve", "--only", PIPELINES, port=port)
    yield SimpleNamespace(deployment=deployment, server=server, folder=folder, old=old)
    assert server.stop() == 0
    assert "hush" not in server.log()


def changes(app, id):
    rows = app.deployment.sql("SELECT body FROM orders_arrival ORDER BY id")
    return [json.loads(body)["payload"] for (body,) in rows if str(id) in body]


def flight(**changed):
    fields = {"id": str(uuid.uuid4()), "from": "Oslo", "to": "Zürich", "length": 1400}
    return fields | {"airline": "hush air", "price": 129.5} | changed


def test_changes_to_a_row_arrive_as_posts_in_order(app):
    sql = app.deployment.sql
    [(id,)] = sql(INSERT, ["hush <desk>"])
    sql("UPDATE order_product SET order_state = 1 WHERE id = %s", [id])
    sql("ALTER TABLE order_product ADD price numeric(8, 2)")
    sql("UPDATE order_product SET price = -12.30 WHERE id = %s", [id])
    sql("DELETE FROM order_product WHERE id = %s", [id])
    eventually(lambda: [change["op"] for change in changes(app, id)] == list("cuud"))
    created, paid, priced, deleted = changes(app, id)
    row = {"id": str(id), "product_name": "hush <desk>", "product_quantity": 2, "order_state": None}
    assert " ".join(sorted(created)) == "after before op source transaction ts_ms ts_ns ts_us"
    assert (created["before"], created["after"]) == (None, row)
    assert created["source"]["table"] == "order_product"
    assert paid["after"] == row | {"order_state": 1}
    assert priced["after"]["price"] == "-12.30"
    assert (deleted["before"]["id"], deleted["after"]) == (str(id), None)
    eventually(lambda: [change["op"] for change in changes(app, app.old)] == ["r"])
    keys = sql("SELECT idempotency_key FROM orders_arrival")
    assert len(set(keys)) == len(keys)


def test_a_soap_call_becomes_a_row(app):
    session = requests.Session()
    session.auth = app.deployment.auth
    wsdl = f"{app.server.url}/ws/countries.wsdl"
    zeep.Client(wsdl, transport=zeep.Transport(session=session)).service.getCountry("Poland")
    query = "SELECT name, population, capital, currency FROM country"
    assert eventually(lambda: app.deployment.sql(query)) == [("Poland", 38186860, "Warsaw", "PLN")]


def test_a_flight_becomes_a_file_named_by_its_own_id(app):
    first, other = flight(), flight()
    later = json.dumps(first | {"gate": 7}).replace("129.5", "1234567890123456789.10")
    records = [(first["id"].encode(), value.encode()) for value in (json.dumps(first), later)]
    records.append((None, json.dumps(other | {"id": other["id"].upper()}).encode()))
    produce(f"{app.deployment.prefix}flight-source-topic", records)

    def written(flight):
        file = app.folder / f"Flight-{flight['id']}"
        return file.exists() and json.loads(file.read_bytes(), parse_float=Decimal)

    eventually(lambda: written(first) == first | {"price": Decimal("1234567890123456789.10")})
    eventually(lambda: written(other) == other)


def test_broken_input_becomes_a_clear_dead_letter(app):
    prefix, good = app.deployment.prefix, flight()
    broken = {
        "truncated": b'{"airline": "hush',
        "$.length": json.dumps(flight(length="hush")).encode(),
        "$.id": json.dumps(flight(id="../../hush")).encode(),
        "missing required field `id`": b'{"airline": "hush"}',
    }
    records = [(None, value) for value in (*broken.values(), json.dumps(good).encode())]
    produce(f"{prefix}flight-source-topic", records)
    produce(f"{prefix}orderproduct-topic", [(None, b"hush")])
    produce(f"{prefix}country-topic", [(None, b"hush")])

    eventually((app.folder / f"Flight-{good['id']}").exists)
    copies = {"flight-source-topic": set(broken.values())}
    copies |= {"orderproduct-topic": {b"hush"}, "country-topic": {b"hush"}}
    for topic, values in copies.items():
        eventually(lambda: {m.value() for m in read(f"{prefix}{topic}-dlt")} == values)  # noqa: B023
    letters = json.loads(app.deployment.command("dlt", "list", "--json").stdout)
    assert [letter["state"] for letter in letters] == ["dead"] * 6
    errors = [letter["error"] for letter in letters if letter["pipeline"] == "event-to-file"]
    for cause in broken:
        assert any(cause in error for error in errors), cause


@pytest.mark.parametrize(
    ("pipeline", "variable"),
    [("database-to-rest", "REST_ENDPOINT_URL"), ("event-to-file", "FLIGHTS_DIR")],
)
def test_a_missing_variable_is_named(app, pipeline, variable):
    arguments = ("run", "--port", free_port(), "--only", pipeline)
    ended = app.deployment.command(*arguments, env={variable: ""})
    assert ended.returncode != 0
    assert f"{variable} is not set" in ended.stderr
    assert "Traceback" not in ended.stderr
