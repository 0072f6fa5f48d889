"""Runs the code of the manual's pages on files, partners and transactions."""

import threading
import time
from decimal import Decimal

import pytest
from django.db import IntegrityError

from datastreams import Topic, pipeline
from datastreams.models import Parked
from datastreams.models.outbox import Outbox
from datastreams.outbox import Relay
from datastreams.sinks import HttpSink
from datastreams.workers import State
from tests.connectors.support import run_page
from tests.support.kafka import produce, read
from tests.support.receiver import Receiver, Reply
from tests.support.running import running
from tests.support.waiting import eventually

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def _own_topics(settings, name):
    settings.DATASTREAMS = settings.DATASTREAMS | {"PREFIX": f"{name}."}


@pytest.fixture
def partner(settings):
    with Receiver() as partner, Receiver(lambda _: Reply(200, {"access_token": "t"})) as issuer:
        settings.PARTNER_URL, settings.PARTNER_TOKEN_URL = f"{partner.url}/v2", issuer.url
        settings.PARTNER_SECRET = "hush"
        yield partner
        assert len(issuer.requests) <= 1


def test_puts_and_deletes_at_a_limited_rate(partner):
    page = run_page("partner-api.md")
    partner.respond = lambda request: {"DELETE": 404, "PUT": 409}[request.method]
    page.orders.publish("2024/17", page.Order("north", Decimal("12.30")))
    page.orders.publish("2024/17", None)
    for n in range(48):
        page.orders.publish(str(n), page.Order("south", Decimal(n)))
    began = time.monotonic()
    with running(page.orders_to_partner) as supervisor:
        eventually(lambda: sum(worker.handled for worker in supervisor.workers) == 50)
    put, delete = (request for request in partner.requests if request.path.endswith("2024%2F17"))
    assert (put.method, put.path, delete.method) == ("PUT", "/v2/orders/2024%2F17", "DELETE")
    assert put.json == {"shop": "north", "total": Decimal("12.30")}
    assert (put.headers["X-Shop"], put.headers["Authorization"]) == ("north", "Bearer t")
    assert (len(partner.requests), Parked.objects.count()) == (50, 0)
    # A slow machine can only make calls later.
    assert all(request.at >= began + (n - 1) / 50 for n, request in enumerate(partner.requests))


def test_a_refused_batch_parks_only_the_record_at_fault(partner):
    page = run_page("partner-api.md")
    partner.respond = lambda request: (
        Reply(422, b"no such shop") if b"west" in request.body else 200
    )
    for n in range(50):
        page.orders.publish(str(n), page.Order("west" if n == 37 else "north", Decimal(n)))

    def delivered():
        return sorted(int(item["id"]) for got in partner.delivered for item in got.json["items"])

    with running(page.orders_in_bulk):
        eventually(lambda: len(delivered()) == 49 and Parked.objects.exists())
    assert delivered() == [n for n in range(50) if n != 37]
    assert 1 < max(len(request.json["items"]) for request in partner.requests) <= 20
    assert "HTTP 422. no such shop" in Parked.objects.get(key=b"37", state="dead").error


def test_a_429_silences_every_thread_and_uses_no_attempts(partner):
    topic, threads = Topic("numbers", value=int), 8
    sending = pipeline("quota", threads=threads)(
        lambda flow: flow.stream(topic).to(HttpSink(partner.url))
    )
    produce(topic.name, [(b"%d" % n, b"%d" % n) for n in range(40)])
    all_busy, noticed = threading.Barrier(threads), threading.Event()

    def respond(request):
        if request in partner.requests[:threads]:
            if all_busy.wait(60) == 0:
                return Reply(429, headers={"Retry-After": 3})
            noticed.wait(60)  # The other threads succeed, and must still wait.
        return None

    partner.respond = respond
    with running(sending) as supervisor:
        stage = supervisor.workers[0]
        eventually(lambda: stage.state is State.WAITING and "HTTP 429" in stage.reason)
        noticed.set()
        partner.wait_for(40)
    refused = next(request for request in partner.requests if request.status == 429)
    assert min(request.at for request in partner.requests[threads:]) >= refused.at + 3
    assert sorted(request.json for request in partner.delivered) == list(range(40))
    assert not Parked.objects.exists()


def test_files(settings, tmp_path):
    settings.INVOICE_DIR = tmp_path
    page = run_page("files.md")
    page.invoices.publish("2024/17", b"%PDF")
    with running(page.invoice_files):
        assert eventually((tmp_path / "2024%2F17.pdf").exists)
        assert (tmp_path / "2024%2F17.pdf").read_bytes() == b"%PDF"
        page.invoices.publish("2024/17", None)
        eventually(lambda: not list(tmp_path.iterdir()))


def test_signing_up():
    page = run_page("outbox.md")
    page.sign_up("first", "first@example.com")
    with pytest.raises(IntegrityError):
        page.sign_up("first", "second@example.com")
    with running(Relay()):
        eventually(lambda: not Outbox.objects.exists())
    assert [message.value() for message in read(page.welcomes.name)] == [b"first@example.com"]
