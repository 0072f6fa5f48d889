"""`soap-to-db` and `database-to-soap`, under gunicorn."""

import json
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
import zeep
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from lxml import etree

from datastreams.devstack.daemons import free_port
from datastreams.kafka import clients
from sourcesink.countries import traffic
from tests.soap.support import envelope, fault_of, zeep_client
from tests.support.kafka import produce, read
from tests.support.services import AUTH
from tests.support.waiting import eventually

NAMESPACE = "http://www.baeldung.com/springsoap/gen"
FACTS = [
    ("Poland", 38186860, "Warsaw", "PLN"),
    ("Spain", 46704314, "Madrid", "EUR"),
    ("United Kingdom", 63705000, "London", "GBP"),
]
ROWS = "SELECT name, population, capital, currency FROM country ORDER BY name"


@pytest.fixture(scope="module")
def served(module_deploy):
    port = free_port()
    deployment = module_deploy(SOAP_ENDPOINT_URL=f"http://127.0.0.1:{port}/ws/orders")
    return deployment, deployment.start("serve", "--only", "soap-to-db,database-to-soap", port=port)


def asking(name):
    return envelope(
        f'<getCountryRequest xmlns="{NAMESPACE}"><name>{name}</name></getCountryRequest>'
    )


def send(app, data, auth=AUTH, timeout=60):
    headers = {"Content-Type": "text/xml; charset=utf-8", "SOAPAction": '""'}
    return requests.post(f"{app.url}/ws", data, headers=headers, auth=auth, timeout=timeout)


def test_the_contract_has_the_names_that_clients_know(served):
    _, app = served
    for path in "/ws/countries.wsdl", "/ws?wsdl":
        port = (
            zeep_client(app.url + path)
            .wsdl.services["CountriesPortService"]
            .ports["CountriesPortSoap11"]
        )
        assert port.binding_options == {"address": f"{app.url}/ws"}
        assert port.binding.name == f"{{{NAMESPACE}}}CountriesPortSoap11"
        assert port.binding.port_name == f"{{{NAMESPACE}}}CountriesPort"
        assert port.binding.get("getCountry").soapaction == ""
        assert requests.get(app.url + path).status_code == 401


def test_each_successful_call_makes_one_row(served):
    deployment, app = served
    service = zeep_client(f"{app.url}/ws/countries.wsdl").service
    with pytest.raises(zeep.exceptions.Fault, match="Atlantis") as caught:
        service.getCountry("Atlantis")
    assert caught.value.code.endswith(":Client")
    assert send(app, asking("Spain"), auth=None).status_code == 401
    assert send(app, asking("Spain")[:-5]).status_code == 400
    assert send(app, asking("Spain" + " " * 2_700_000)).status_code == 413
    assert send(app, iter([b" " * 100_000] * 27)).status_code == 413

    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(service.getCountry, [name for name, *_ in FACTS] * 10))
    assert [(c.name, c.population, c.capital, c.currency) for c in replies] == FACTS * 10
    in_chunks = send(app, iter([asking("Spain").encode()]))
    country = etree.fromstring(in_chunks.content).find(f".//{{{NAMESPACE}}}country")
    assert [node.text for node in country] == ["Spain", "46704314", "Madrid", "EUR"]

    expected = sorted([*FACTS * 10, FACTS[1]])
    eventually(lambda: deployment.sql(ROWS) == expected)
    messages = {
        each.key().decode(): json.loads(each.value())
        for each in read(f"{deployment.prefix}country-topic")
    }
    fields = ("id", "name", "population", "capital", "currency")
    rows = deployment.sql("SELECT id::text, name, population, capital, currency FROM country")
    assert messages == {row[0]: dict(zip(fields, row, strict=True)) for row in rows}
    assert not any(word in app.log() for word in ("Atlantis", "Madrid", AUTH[1]))


def test_a_bad_message_is_a_dead_letter(served):
    deployment, _ = served
    topic = f"{deployment.prefix}country-topic"
    produce(topic, [(str(uuid.uuid4()).encode(), b'{"name": 7}')])
    assert [each.value() for each in eventually(lambda: read(f"{topic}-dlt"))] == [b'{"name": 7}']


def test_changes_to_orders_arrive_as_calls(served):
    deployment, app = served
    deployment.sql(
        "INSERT INTO order_product (product_name, product_quantity) VALUES ('<Café>', 0)"
    )
    deployment.sql("UPDATE order_product SET order_state = 1")
    deployment.sql("DELETE FROM order_product")
    query = (
        "SELECT kind, product_name, product_quantity, order_state FROM orders_soap_call ORDER BY id"
    )
    expected = [
        ("insert", "<Café>", 0, None),
        ("update", "<Café>", 0, 1),
        ("delete", "<Café>", 0, 1),
    ]
    eventually(lambda: deployment.sql(query) == expected)

    [(key,)] = deployment.sql("SELECT max(idempotency_key) FROM orders_soap_call")
    client = zeep_client(f"{app.url}/ws/orders?wsdl")
    client.transport.session.headers["Idempotency-Key"] = key
    assert (
        client.service.recordChange("insert", "2026-01-01T00:00:00Z", uuid.uuid4(), "x", 1) is True
    )
    assert deployment.sql(query) == expected


def test_a_server_fault_while_the_topic_refuses_writes(served):
    deployment, app = served
    topic = f"{deployment.prefix}country-topic"
    limit = ConfigEntry("max.message.bytes", "1", incremental_operation=AlterConfigOpType.SET)
    [change] = (
        clients.admin()
        .incremental_alter_configs([ConfigResource("topic", topic, incremental_configs=[limit])])
        .values()
    )
    change.result(60)
    eventually(lambda: not send(app, asking("Spain")).ok)
    before = len(read(topic))
    response = send(app, asking("Spain"), timeout=15)
    assert (response.status_code, fault_of(response)[0]) == (500, "Server")
    assert len(read(topic)) == before


def test_a_server_fault_while_kafka_is_down(deploy, own_kafka):
    deployment = deploy(KAFKA_BOOTSTRAP_SERVERS=own_kafka.address)
    app = deployment.start("serve", "--only", "soap-to-db")
    traffic.step(app.url)
    eventually(lambda: len(deployment.sql(ROWS)) == 1)
    own_kafka.stop()
    response = send(app, asking("Spain"), timeout=15)
    assert (response.status_code, fault_of(response)[0]) == (500, "Server")
    own_kafka.start()
    eventually(lambda: send(app, asking("Poland")).ok)
    eventually(lambda: FACTS[0] in deployment.sql(ROWS))


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)


def test_zeep_and_spyne_wait_until_they_are_needed():
    done = python(
        "import django, sys; django.setup(); import sourcesink.urls\n"
        "print([name for name in ('spyne', 'zeep') if name in sys.modules])"
    )
    assert done.stdout == "[]\n", done.stderr


def test_a_missing_extra_is_one_sentence():
    done = python("import sys; sys.modules['lxml'] = None; import datastreams.sources.soap")
    assert done.stderr.endswith("needs lxml, so run: pip install 'django-datastreams[soap]'.\n")
