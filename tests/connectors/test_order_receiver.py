import base64
import json

import pytest

from sourcesink.flights import traffic as flight_traffic
from sourcesink.flights.streams import new_flights
from sourcesink.orders import traffic
from sourcesink.orders.models import Arrival, OrderProduct
from tests.support.services import AUTH

pytestmark = pytest.mark.django_db
BASIC = {"Authorization": "Basic " + base64.b64encode(":".join(AUTH).encode()).decode()}


def change(name="Desk", **row):
    return {"payload": {"op": "c", "before": None, "after": {"product_name": name, **row}}}


def post(client, body, headers=BASIC):
    return client.post("/rest/orderproduct", body, "application/json", headers=headers)


def test_answers_with_nothing_and_keeps_only_the_latest(client, monkeypatch):
    monkeypatch.setattr(Arrival, "KEPT", 3)
    for n in range(5):
        response = post(client, change(n))
        assert (response.status_code, response.content) == (200, b"")
    kept = [json.loads(arrival.body) for arrival in Arrival.objects.order_by("id")]
    assert kept == [change(2), change(3), change(4)]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('{"payload": ', "truncated"),
        (change("\ud800"), "not JSON"),
        (b'{"payload": "\xff"}', "not JSON in UTF-8"),
        ("[" * 1_000_000, "not JSON"),
        ("[]", "Expected a dictionary"),
        ({"payload": {"op": "x"}}, "not a valid choice"),
        ({"payload": {"op": "c", "after": 7}}, "after"),
        (change("x" * 3_000_000), "DATA_UPLOAD_MAX_MEMORY_SIZE"),
    ],
    ids=range(8),
)
def test_bad_requests_are_told_why(client, body, cause):
    response = post(client, body)
    assert response.status_code in (400, 413)
    assert cause in response.text
    assert not Arrival.objects.exists()


def test_needs_credentials(client):
    assert post(client, change(), {}).status_code == 401
    assert not Arrival.objects.exists()


def test_the_admin_shows_arrivals_as_text(client, admin_client):
    post(client, change("<script>", order_state=1))
    post(client, change("\0", order_state=[9]))
    listing = admin_client.get("/admin/orders/arrival/").text
    assert "&lt;script&gt;" in listing
    assert "Paid" in listing
    first, odd = (
        admin_client.get(f"/admin/orders/arrival/{arrival.pk}/change/").text
        for arrival in Arrival.objects.order_by("id")
    )
    assert "&lt;script&gt;" in first
    assert "\\u0000" in odd


def test_traffic_leaves_other_rows_alone(django_assert_num_queries):
    mine = OrderProduct.objects.create(product_name="Mine", product_quantity=1)
    with django_assert_num_queries(4):
        traffic.step("")
    assert list(OrderProduct.objects.values_list("pk", "order_state")) == [(mine.pk, None)]


def test_traffic_publishes_a_flight_under_its_id(monkeypatch):
    published = []
    monkeypatch.setattr("datastreams.publishing.publish", lambda *args: published.append(args[1]))
    flight_traffic.step("")
    [record] = published
    assert (record.topic, record.key.decode()) == (new_flights.name, json.loads(record.value)["id"])
