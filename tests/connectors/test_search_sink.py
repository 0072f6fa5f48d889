import contextlib
import json
from decimal import Decimal

import msgspec
import pytest
import requests

from datastreams import Reject, Topic, Unavailable, pipeline
from datastreams.kafka import clients, cluster
from datastreams.models import Parked
from datastreams.sinks import SearchSink, search
from tests.connectors.support import opened, record, run_page
from tests.support.opensearch import opensearch
from tests.support.receiver import Receiver, Reply
from tests.support.running import running
from tests.support.waiting import eventually

MAPPINGS = {"properties": {"name": {"type": "text"}, "price": {"type": "double"}}}


class Plant(msgspec.Struct):
    name: str
    price: Decimal | None = None


@pytest.fixture(scope="session")  # pytest-django does not keep the tests of a file together
def url():
    with opensearch() as url:
        yield url


def documents(url, index):
    requests.post(f"{url}/{index}/_refresh")
    found = requests.get(f"{url}/{index}/_search?size=1000").json(parse_float=Decimal)
    return {hit["_id"]: hit["_source"] for hit in found.get("hits", {}).get("hits", [])}


def indexing(name, sink):
    topic = Topic(name, value=dict[str, object], partitions=1)
    return topic, pipeline(name)(lambda flow: flow.stream(topic).to(sink))


def test_puts_deletes_and_searches(url, name):
    sink = opened(SearchSink(url, name, mappings=MAPPINGS))
    assert sink.search({"match_all": {}}, Plant) == []
    odd = '../a"\n{ü}'
    first = [
        record({"id": 1}, Plant("Red rose", Decimal("12.30"))),
        record(odd, Plant("Fern\nwith a rose nearby, and more")),
        record(3, Plant("Rose")),
        record(4, None),
    ]
    assert sink.send_batch(first) == sink.send_batch([record(3, None)]) == {}
    assert documents(url, name).keys() == {"1", odd}
    found = SearchSink(url, name).search({"match": {"name": "ROSE"}}, Plant)
    assert found == [first[0].value, first[1].value]
    assert str(found[0].price) == "12.30"
    assert requests.get(f"{url}/{name}").json()[name]["mappings"] == MAPPINGS
    with pytest.raises(Reject, match="no_such_query"):
        sink.search({"no_such_query": {}}, Plant)


def test_a_record_with_no_key_is_indexed_once_however_often_it_comes(url, name):
    sink, records = SearchSink(url, name), [record(None, {"n": 1}), record(None, {"n": 1})]
    assert sink.send_batch(records) == sink.send_batch(records) == {}
    assert len(documents(url, name)) == 2


def test_json_that_is_already_encoded_stays_one_document(url, name):
    assert SearchSink(url, name).send_batch([record(1, msgspec.Raw(b'{\n "a": "x\\n"\n}'))]) == {}
    assert documents(url, name) == {"1": {"a": "x\n"}}


@pytest.mark.parametrize("stop", ["_close", "_block/write"])
def test_an_index_that_takes_no_writes_is_an_outage(url, name, stop):
    sink = SearchSink(url, name)
    sink.send_batch([record(1, {"n": 1})])
    requests.request("POST" if stop == "_close" else "PUT", f"{url}/{name}/{stop}")
    for _ in range(2):
        errors = sink.send_batch([record(1, {"n": 2}), record(1, None)])
        assert [type(error) for error in errors.values()] == [Unavailable] * 2


def test_wrong_mappings_are_no_records_fault(url, name):
    sink = SearchSink(url, name, mappings={"properties": {"name": {"type": "txet"}}})
    with pytest.raises(Unavailable, match="txet"):
        sink.send_batch([record(1, {"name": "Rose"})])


@pytest.mark.django_db(transaction=True)
def test_the_last_put_stays_and_bad_documents_cost_only_themselves(url, name):
    topic, index = indexing(name, SearchSink(url, name, mappings=MAPPINGS))
    for key, value in [
        ("a", {"name": "first"}),
        ("a", None),
        ("a", {"name": "last"}),
        ("bad price", {"price": "dear"}),
        ("long id" * 100, {"name": "x"}),
        ("", {"name": "x"}),
        ("b", {"name": "fine"}),
    ]:
        topic.publish(key, value)
    with running(index):
        eventually(lambda: documents(url, name) == {"a": {"name": "last"}, "b": {"name": "fine"}})
        eventually(lambda: Parked.objects.filter(state="dead").count() == 3)
    assert "failed to parse field [price]" in Parked.objects.get(key=b"bad price").error


@pytest.mark.django_db(transaction=True)
def test_a_topic_made_anew_reaches_the_index_from_its_first_record(url, name):
    topic, index = indexing(name, SearchSink(url, name))
    for n in range(5):
        topic.publish("a", {"n": n})
    with running(index):
        eventually(lambda: documents(url, name) == {"a": {"n": 4}})
    clients.admin().delete_topics([name])[name].result(60)
    eventually(lambda: cluster.describe(name) is None)
    topic.ensure()
    producer = clients.producer()  # One that knew the old topic would hold on to its id.
    producer.produce(name, b'{"n": -1}', b"a")
    producer.flush(60)
    with running(index):
        eventually(lambda: documents(url, name) == {"a": {"n": -1}})


@pytest.mark.django_db(transaction=True)
def test_the_manuals_example(url, settings):
    settings.SEARCH_URL = url
    page = run_page("search.md")
    page.articles.publish("1", page.Article("Growing ferns", "Keep them damp."))
    page.articles.publish("2", page.Article("Cacti", "Keep them dry."))

    def titles():
        with contextlib.suppress(Unavailable):  # a new index answers 503 until its shard is up
            return [each.title for each in page.find("fern")]

    with running(page.article_search):
        eventually(lambda: titles() == ["Growing ferns"])
        page.articles.publish("1", None)
        eventually(lambda: page.find("fern") == [])


def bulk_ids(request):
    lines = map(json.loads, request.body.splitlines())
    return [line["index"]["_id"] for line in lines if "index" in line]


def answering(status_of):
    def respond(request):
        if "_bulk" not in request.path:
            return 200
        items = [{"status": status_of(id), "error": {"type": "x"}} for id in bulk_ids(request)]
        return Reply(200, {"items": [{"index": item} for item in items]})

    return Receiver(respond)


@pytest.mark.django_db(transaction=True)
def test_each_item_of_an_answer_is_sorted_by_its_own_status(name):
    statuses = {"taken": [201], "busy": [429, 429, 429, 429, 201], "bad": [400]}
    with answering(lambda id: statuses[id].pop(0)) as server:
        topic, index = indexing(name, SearchSink(server.url, name))
        for key in statuses:
            topic.publish(key, {})
        with running(index):
            eventually(lambda: not any(statuses.values()) and Parked.objects.exists())
    assert [(bytes(row.key), row.state) for row in Parked.objects.all()] == [(b"bad", "dead")]
    sent = [id for request in server.requests for id in bulk_ids(request)]
    assert sorted(sent) == ["bad", *["busy"] * 5, "taken"]


def test_a_large_batch_goes_in_parts(monkeypatch):
    monkeypatch.setattr(search, "MAX_BULK_BYTES", 1000)
    with answering(lambda id: 400 if id == "7" else 201) as server:
        errors = SearchSink(server.url, "i").send_batch([record(n, "x" * 200) for n in range(10)])
    assert list(errors) == [7]
    assert max(len(request.body) for request in server.requests) <= 1000


@pytest.mark.parametrize("body", [b"<html>Welcome</html>", {"items": []}])
def test_a_200_that_does_not_answer_for_each_document_is_no_success(body):
    with Receiver(lambda request: Reply(200, body)) as server, pytest.raises(Unavailable):
        SearchSink(server.url, "i").send_batch([record(1, {})])


def test_index_names_are_checked():
    for index in ("Products", "a b", "_all", "a,b", "*", "..", ""):
        assert list(SearchSink("", index).check()), index
    assert not list(SearchSink("", "products-2.0_ü").check())
