import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from email.utils import formatdate
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from django.core.exceptions import ImproperlyConfigured
from hypothesis import example, given
from hypothesis import strategies as st

from datastreams import Reject, Unavailable
from datastreams.runtime.failures import Kind, describe, sort
from datastreams.sinks import HttpBatchSink, HttpSink, Request, Setting
from datastreams.sinks.http_request import render_path
from tests.connectors.support import opened, record
from tests.support.receiver import HANG_UP, Receiver, Reply


@pytest.fixture(scope="module")
def server():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def receiver(server):
    server.requests.clear()
    server.respond = lambda request: None
    return server


def error_of(sink, key="k"):
    try:
        sink.send(record(key, {"n": 1}))
    except Exception as error:
        return error
    pytest.fail("It was delivered.")


@pytest.mark.parametrize(("decimals", "price"), [("number", b"-12.30"), ("string", b'"-12.30"')])
def test_posts_the_value_as_json(receiver, decimals, price):
    sink = opened(HttpSink(f"{receiver.url}/in?team=1", decimals=decimals))
    sink.send(record("k", {"price": Decimal("-12.30"), "city": "Łódź"}))
    [request] = receiver.requests
    assert (request.method, request.path) == ("POST", "/in?team=1")
    assert request.headers["Content-Type"] == "application/json"
    assert request.body == b'{"price":%b,"city":"%b"}' % (price, "Łódź".encode())


def test_an_idempotency_key_names_the_record_not_the_attempt(receiver):
    sink, first = opened(HttpSink(receiver.url)), record("k", 1)
    for each in (first, first, record("k", 1)):
        sink.send(each)
    one, again, other = (request.headers["Idempotency-Key"] for request in receiver.requests)
    assert one == again != other


def test_connections_are_used_again(receiver):
    together = threading.Barrier(4)
    sink = opened(HttpSink(receiver.url))

    def work(_):
        together.wait(60)
        for n in range(10):
            sink.send(record("k", n))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(receiver.requests) == 40
    assert len({request.port for request in receiver.requests}) <= 4


def test_nothing_of_one_request_carries_over_to_the_next(receiver):
    sink = opened(HttpSink(receiver.url, lambda each: each.value))
    large = bytes(range(256)) * 8192
    for request in (
        Request("PUT", t"/a", large, {"Content-Type": "image/png", "X-Empty": ""}),
        Request("DELETE", t"/b"),
        Request("POST", t"/c"),
        Request("PATCH", t"/d", [1]),
    ):
        sink.send(record("k", request))
    assert [
        (got.method, got.path, got.body, got.headers["Content-Type"], got.headers["X-Empty"])
        for got in receiver.requests
    ] == [
        ("PUT", "/a", large, "image/png", ""),
        ("DELETE", "/b", b"", None, None),
        ("POST", "/c", b"", None, None),
        ("PATCH", "/d", b"[1]", "application/json", None),
    ]


@pytest.mark.parametrize(
    ("kind", "statuses"),
    [
        (Kind.REJECTED, [400, 409, 413, 422]),
        (Kind.FAILED, [301, 307, 404, 405, 500]),
        (Kind.UNAVAILABLE, [401, 407, 429, 502, 503]),
        (Kind.DOUBTFUL, [403, 504]),
    ],
)
def test_statuses_are_sorted_and_no_payload_can_reach_the_log(receiver, kind, statuses):
    url = receiver.url.replace("//", "//user:hush@")
    sink = opened(HttpSink(url, lambda each: Request("PUT", t"/{each.key}")))
    for status in statuses:
        receiver.respond = lambda request, status=status: Reply(status, b"hush is wrong")
        error = error_of(sink, "hush")
        assert sort(error) is kind
        assert f"127.0.0.1:{receiver.port} answered HTTP {status}" in str(error)
        assert f"HTTP {status}" in describe(error)
        assert "hush" not in describe(error)
        assert ("hush is wrong" in str(error)) is (kind in (Kind.REJECTED, Kind.FAILED))


def test_ok_statuses_and_a_delete_of_what_is_gone_are_success(receiver):
    receiver.respond = lambda request: int(request.path[1:])
    sink = HttpSink(
        receiver.url,
        lambda each: Request("PUT", t"/{each.key}"),
        delete=lambda each: Request("DELETE", t"/{each.key}"),
        ok_statuses={409},
    )
    sink.send(record(409, 1))
    sink.delete(record(404, None))
    assert [request.status for request in receiver.requests] == [409, 404]
    assert sort(error_of(sink, 404)) is Kind.FAILED


def test_a_delete_is_refused_unless_the_sink_says_what_it_means(receiver):
    with pytest.raises(Reject, match="skip_deletes"):
        HttpSink(receiver.url).delete(record("k", None))
    with pytest.raises(Reject, match="skip_deletes"):
        HttpBatchSink(receiver.url).send_batch([record("k", None)])
    assert not receiver.requests


def test_retry_after_is_read_as_seconds_or_as_a_date(receiver):
    sink = opened(HttpSink(receiver.url))

    def asked(headers):
        receiver.respond = lambda request: Reply(429, headers=headers)
        return error_of(sink).retry_after

    assert asked({"Retry-After": "7"}) == 7
    assert 500 < asked({"Retry-After": formatdate(time.time() + 600, usegmt=True)}) <= 600
    assert asked({"Retry-After": "soon"}) == asked({}) == 0


def test_no_connection_is_an_outage_and_the_sink_recovers():
    with Receiver() as receiver:
        sink = opened(HttpSink(receiver.url))
        sink.send(record("k", 1))
        receiver.stop()
        first, second = error_of(sink), error_of(sink)
        assert isinstance(first, Unavailable)
        assert str(first) == str(second)  # or status would log each attempt
        receiver.start()
        sink.send(record("k", 2))
        assert [request.json for request in receiver.requests] == [1, 2]


def test_a_call_that_hangs_or_is_cut_off_may_be_the_records_fault(receiver):
    released = threading.Event()
    receiver.respond = lambda request: released.wait(60) and None
    assert sort(error_of(HttpSink(receiver.url, timeout=1))) is Kind.DOUBTFUL
    released.set()
    receiver.respond = lambda request: HANG_UP
    assert sort(error_of(HttpSink(receiver.url))) is Kind.DOUBTFUL


def test_a_timeout_before_anything_is_sent_is_an_outage():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        sink = HttpSink(f"https://127.0.0.1:{mute.getsockname()[1]}", timeout=0.2)
        assert sort(error_of(sink)) is Kind.UNAVAILABLE


def test_an_endless_answer_is_not_read_and_its_status_stands(receiver):
    sink = opened(HttpSink(receiver.url))
    receiver.respond = lambda request: Reply(200, b"x", {"Content-Length": 2**40})
    sink.send(record("k", 1))
    chunk = b"100000\r\n" + b"x" * 2**20 + b"\r\n"
    receiver.respond = lambda request: Reply(422, chunk, {"Transfer-Encoding": "chunked"})
    error = error_of(sink)
    assert isinstance(error, Reject)
    assert len(str(error)) < 2100


@given(st.text(min_size=1).filter(lambda text: text not in (".", "..")))
@example("../admin?x=1&y=2#z")
@example("%2e%2e")
@example("a\r\nX-Evil: 1\0")
def test_any_text_arrives_as_itself_in_path_query_and_header(server, text):
    server.respond = lambda request: None
    request = Request("PUT", t"/orders/{text}/x?q={text}&z=1", headers={"X-Name": t"{text}"})
    HttpSink(f"{server.url}/v1/?key=k", lambda _: request).send(record("k", 1))
    arrived = server.requests[-1]
    parts = urlsplit(arrived.path)
    assert [unquote(part) for part in parts.path.split("/")] == ["", "v1", "orders", text, "x"]
    assert parse_qsl(parts.query) == [("key", "k"), ("q", text), ("z", "1")]
    assert unquote(arrived.headers["X-Name"]) == text


def test_values_in_a_url_are_spelled_as_in_json():
    when, key = datetime(2024, 5, 1, 12, tzinfo=UTC), {"id": 7}
    path = render_path(t"/größe/{key}/{5:03d}?at={when}&all={True}&price={Decimal('1.50')}&q={''}")
    assert path == "/gr%C3%B6%C3%9Fe/7/005?at=2024-05-01T12%3A00%3A00Z&all=true&price=1.50&q="


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (Request("DELETE", t"/orders/{''}"), "empty or only dots"),
        (Request("DELETE", t"/orders/{'..'}/items"), "empty or only dots"),
        (Request("DELETE", t"/orders/{'.'}{'.'}"), "empty or only dots"),
        (Request("DELETE", t"/orders/{None}"), "which is None"),
        (Request("DELETE", "/orders/7"), "t-string"),
        (Request("PUT", headers={"X-Name": "a\r\nX-Evil: 1"}), "line break"),
        (Request("PUT", headers={"X-Evil: 1\nX": "a"}), "line break"),
        (Request("PUT", headers={"X-Name": "a" * 2**21}), "too large"),
        (Request("PUT", t"/{'a' * 2**21}"), "too large"),
    ],
)
def test_a_request_that_would_mean_something_else_is_not_made(receiver, request_, cause):
    error = error_of(HttpSink(receiver.url, lambda _: request_))
    assert isinstance(error, Reject)
    assert cause in str(error)
    assert not receiver.requests


def test_a_batch_is_one_call(receiver):
    sink, records = opened(HttpBatchSink(receiver.url)), [record(n, {"n": n}) for n in range(3)]
    for batch in (records, records, records[:2]):
        assert sink.send_batch(batch) == {}
    assert receiver.requests[0].json == [{"n": 0}, {"n": 1}, {"n": 2}]
    one, again, other = (request.headers["Idempotency-Key"] for request in receiver.requests)
    assert one == again != other


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "PARTNER_URL is not set"),
        ("partner.example/orders", "PARTNER_URL must look like https://host"),
        ("localhost:8000", "PARTNER_URL must look like"),
        ("file:///tmp/orders", "PARTNER_URL must look like"),
        ("http://user:hush@host:port", "PARTNER_URL must look like"),
    ],
)
def test_a_wrong_url_is_named_when_the_sink_opens(settings, url, cause):
    settings.PARTNER_URL = url
    sink = HttpSink(Setting("PARTNER_URL"))
    with pytest.raises(ImproperlyConfigured, match=cause) as raised:
        sink.open()
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize("written", ["{}", "{}/", " {}/\n", "{}#top"])
def test_a_url_may_be_written_loosely(receiver, written):
    url = written.format(receiver.url.replace("http", "HTTP"))
    HttpSink(url, lambda _: Request("POST", t"/orders")).send(record("k", 1))
    assert receiver.requests[0].path == "/orders"


def test_a_url_may_have_spaces_and_letters_as_people_type_them(receiver):
    HttpSink(f"{receiver.url}/new orders/größe?team=a b&c=%2F").send(record("k", 1))
    assert receiver.requests[0].path == "/new%20orders/gr%C3%B6%C3%9Fe?team=a%20b&c=%2F"


def test_a_misspelled_option_is_refused():
    with pytest.raises(TypeError, match="timout"):
        HttpSink("http://127.0.0.1", timout=1)
