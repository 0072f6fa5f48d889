from datetime import UTC, datetime
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datastreams import Reject, Topic, formats
from datastreams.console import browse, payloads
from datastreams.formats.debezium import DebeziumKey
from datastreams.kafka import clients
from datastreams.models.history import Action
from tests.support.kafka import produce, read

START = int(datetime.now(UTC).timestamp()) - 3600


def url(topic, rest=""):
    return f"/admin/datastreams/topic/{topic.name}/{rest}"


def walk(client, topic, **query):
    """Return the number of each record, following the pages to the end."""
    numbers, rest = [], ""
    while True:
        page = client.get(url(topic), query | {"rest": rest}).context
        numbers += [topic.value.decode(record.value).number for record, _, _ in page["records"]]
        if not (rest := page["rest"]):
            return numbers


def test_pages_hold_each_committed_record_once_in_the_order_asked(orders, root, monkeypatch):
    orders.ensure()
    producer = clients.producer({"transactional.id": orders.name})
    producer.init_transactions()
    for numbers, keep in ((range(70), True), ([-1] * 300, False), (range(70, 100), True)):
        producer.begin_transaction()
        for n in numbers:
            key, value = b"k%d" % (n % 3), b'{"number":%d}' % n
            producer.produce(orders.name, value, key, int(n % 3 == 0), timestamp=(START + n) * 1000)
        producer.flush()
        (producer.commit_transaction if keep else producer.abort_transaction)()
    assert len(read(orders.name)) == 100

    assert walk(root, orders) == list(range(99, -1, -1))
    since = datetime.fromtimestamp(START + 40, UTC).isoformat()
    assert walk(root, orders, time=since) == list(range(40, 100))
    assert walk(root, orders, partition=1, offset=2) == list(range(6, 100, 3))
    assert walk(root, orders, key="k2") == list(range(98, 0, -3))
    assert walk(root, orders, key="k") == []
    # With no time to spare, a page may be short, but the next one goes on where it stopped.
    monkeypatch.setattr(browse, "BUDGET", 0)
    assert sorted(walk(root, orders)) == list(range(100))


def test_odd_records_and_odd_searches_get_plain_answers(orders, root):
    orders.ensure()
    large = b'{"number":1,"note":"%s"}' % (b"x" * 300_000)
    produce(orders.name, [(b"k", b"\xff\x00A", [("trace", b"<i>")]), (b"k", None), (b"k", large)])
    partition = read(orders.name)[0].partition()
    listing = root.get(url(orders)).text
    assert all(part in listing for part in ("ff 00 41", "a delete", "open the record to read it"))
    assert "&lt;i&gt;" in root.get(url(orders, f"{partition}/0/")).text
    assert "This is the start of 293.0" in root.get(url(orders, f"{partition}/2/")).text
    assert "no committed record" in root.get(url(orders, f"{partition}/3/")).text
    for query, complaint in {
        "partition=2": "partitions 0 to 1",
        "offset=x": "whole number",
        "time=soon": "is not a time",
        "offset=1&time=1h": "not both",
        "rest=[": "link is broken",
        f"offset={10**30}": "No more records",
    }.items():
        assert complaint in root.get(url(orders, f"?{query}")).text
    assert root.get("/admin/datastreams/topic/__consumer_offsets/").status_code == 404


def test_a_test_record_must_fit_the_topic(orders, root, name):
    topic = Topic(f"{name}-java", key=formats.INT64, value=orders.value)
    refused = root.post(url(topic, "publish/"), {"key": "seven", "value": '{"number": "x"}'})
    assert set(refused.context["form"].errors) == {"key", "value"}
    root.post(url(topic, "publish/"), {"key": " 7 ", "value": '{"number": 1, "price": 1.10}'})
    root.post(url(topic, "publish/"), {"key": "7", "delete": "on"})
    assert [(each.key(), each.value()) for each in read(topic.name)] == [
        ((7).to_bytes(8), b'{"number":1,"price":1.10}'),
        ((7).to_bytes(8), None),
    ]
    assert Action.objects.filter(subject=topic.name, by="root").count() == 2


@pytest.mark.parametrize("typed", ["73", " 73 ", '{"id": 73}'])
def test_a_captured_key_is_found_however_it_was_written(typed):
    test = payloads.key_test(DebeziumKey(int, "id"), typed)
    keys = [b'{"id":73}', b'{ "id": 73 }', b'{"id":730}', b"73\xff"]
    assert [test(key) for key in keys] == [True, True, False, False]


FORMATS = st.sampled_from(
    [formats.TEXT, formats.BYTES, formats.INT32, formats.Text(UUID), formats.Json(list[int])]
)


@given(FORMATS, st.binary(max_size=40) | st.binary(min_size=4, max_size=4) | st.just(b"[1, 2]"))
def test_any_bytes_can_be_shown_and_what_is_shown_reads_back(format, data):
    shown = payloads.show(format, data, 1000)
    if shown.problem:
        assert bytes.fromhex(shown.text) == data
    else:
        assert format.decode(payloads.from_text(format, shown.text)) == format.decode(data)


@given(FORMATS, st.text(max_size=40))
def test_any_text_gives_bytes_that_decode_or_a_refusal(format, text):
    try:
        data = payloads.from_text(format, text)
    except Reject as refusal:
        assert str(format) in str(refusal)  # noqa: PT017
    else:
        assert not payloads.show(format, data, 1000).problem
