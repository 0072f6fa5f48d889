import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import CommandError

from datastreams import Source, Topic, pipeline
from datastreams.console.status import status
from datastreams.devstack.daemons import free_port
from datastreams.kafka import clients
from datastreams.models import Heartbeat
from tests.support.kafka import produce
from tests.support.running import running
from tests.support.waiting import eventually

ADMIN = "/admin/datastreams/"


class Feed(Source):
    def run(self, stop):
        raise NotImplementedError


def beat(worker, process, state="running", reason="", age=0, rate=0, **detail):
    Heartbeat.objects.create(
        worker=worker,
        process=process,
        state=state,
        reason=reason,
        pipeline=worker.partition("/")[0] if "/" in worker else "",
        at=datetime.now(UTC) - timedelta(seconds=age),
        handled=0,
        rate=rate,
        detail=detail,
    )


def only():
    [report] = status().pipelines
    return report


def test_a_pipeline_shows_the_worst_of_its_live_replicas(db, shipping, orders):
    orders.ensure()
    stage = f"{shipping.name}/{shipping.stages[0].name}"
    beat(stage, "gone", age=Heartbeat.STALE + 1, rate=100, partitions=[0, 1])
    assert (only().state, only().reason) == ("down", "No process is running it.")
    beat(stage, "a", rate=2, partitions=[1])
    beat(stage, "spare", "standby")
    assert only().state == "running"
    beat(stage, "b", "waiting", "HTTP 503", rate=3, partitions=[0])
    report = only()
    assert (report.state, report.reason, report.rate) == ("waiting", "HTTP 503", 5)
    assert [partition.owner for partition in report.stages[0].partitions] == ["b", "a"]


def test_a_stopped_source_shows_on_its_readers_and_on_its_page(root, shipping, orders, command):
    Feed("feed_1", [orders])
    beat(f"{shipping.name}/{shipping.stages[0].name}", "a")
    figures = {"slot_lag_bytes": 2048, "retained_wal_bytes": 3 * 2**30, "unused_slots": ["old"]}
    backfill = {orders.name: {"rows": 1200, "total": 4000}}
    beat("feed_1", "a", "paused", "The slot is gone.", backfill=backfill, **figures)
    assert only().reason == "Its source feed_1 is paused: The slot is gone."
    assert "3.0\xa0GB" in command("status")
    assert "3.0\xa0GB" in root.get(f"{ADMIN}pipeline/").text
    page = root.get(f"{ADMIN}pipeline/source/feed_5F1/status/").text
    assert '<progress value="1200" max="4000">' in page
    assert "2.0\xa0KB" in page


def test_lag_is_in_records_and_in_seconds_even_with_nothing_running(db, shipping, orders, command):
    assert (only().lag, only().lag_seconds) == (None, None)
    orders.ensure()
    eventually(lambda: (only().lag, only().lag_seconds) == (0, 0))
    producer, began = clients.producer(), time.time()
    for partition, age in ((0, 600), (0, 10), (1, 3600)):
        producer.produce(orders.name, b"{}", partition=partition, timestamp=int(began - age) * 1000)
    producer.flush()
    [report] = json.loads(command("status", "--json"))["pipelines"]
    assert (report["state"], report["lag"]) == ("down", 3)
    assert 3600 <= report["lag_seconds"] <= 3601 + time.time() - began
    assert command("status").splitlines()[1].split()[:4] == [shipping.name, "down", "0", "3"]


def test_markers_and_aborted_records_are_not_lag(db, shipping, orders):
    orders.ensure()
    producer = clients.producer({"transactional.id": orders.name})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(orders.name, b"{}", partition=0)
    producer.flush()
    producer.abort_transaction()
    eventually(lambda: status(ages=False).pipelines[0].lag == 2)
    assert (only().lag, only().lag_seconds) == (0, 0)


@pytest.mark.django_db(transaction=True)
def test_a_pause_lasts_through_a_restart(shipping, delivered, command):
    with running(shipping) as supervisor:
        eventually(lambda: only().state == "running")
        command("pause", shipping.name)
        eventually(lambda: only().stages[0].state == "paused")
    produce(shipping.name, [(b"k", b'{"number":1}')])
    with running(shipping) as supervisor:
        eventually(lambda: supervisor.workers[0].state == "paused")
        assert (only().state, only().lag, delivered) == ("paused", 1, [])
        assert only().reason.startswith("Paused by ")
        command("resume", shipping.name)
        eventually(lambda: (only().state, only().lag) == ("running", 0))
    assert delivered == [1]
    assert only().state == "down"


def test_pages_and_status_say_that_kafka_is_down(park, root, command, settings, name):
    letter = park()
    settings.DATASTREAMS = {"KAFKA_BOOTSTRAP_SERVERS": f"127.0.0.1:{free_port()}"}
    clients.admin.forget()
    try:
        for path in ("pipeline/", f"pipeline/{name}/", "topic/", f"topic/{name}/"):
            assert "Kafka does not answer" in root.get(ADMIN + path).text
        assert "Kafka is unavailable" in root.get(f"{ADMIN}pipeline/{name}/reset/?to=latest").text
        assert root.get(f"{ADMIN}parked/{letter.id}/change/").status_code == 200
        report = json.loads(command("status", "--json"))
    finally:
        clients.admin.forget()
    assert "Kafka is unavailable" in report["kafka_error"]
    assert report["pipelines"][0]["lag"] is None
    assert report["pipelines"][0]["parked"]["dead"] == 1


def test_a_mistake_in_one_pipeline_is_its_reason(root, orders):
    pipeline("unfinished")(lambda flow: flow.stream(orders))
    for path in ("pipeline/", "pipeline/unfinished/"):
        assert "Nothing comes after" in root.get(ADMIN + path).text
    assert root.get(f"{ADMIN}topic/").status_code == 200
    assert root.get(f"{ADMIN}pipeline/unknown/").status_code == 404


def test_describe_prints_mermaid_with_each_topic_once(command):
    first, second = Topic("first", value=str), Topic("second", value=str)
    Feed("feed", [first])

    @pipeline("two-hops")
    def two_hops(flow):
        flow.stream(first).filter(lambda value: True).to(second)
        flow.stream(second).to(print)

    assert command("describe", "two-hops").splitlines() == [
        "flowchart TD",
        '    n0(["first"])',
        '    n1["filter(#60;lambda#62;)"]',
        '    n2(["second"])',
        '    n3[["print"]]',
        '    n4[("feed")]',
        *("    n4 --> n0", "    n0 --> n1", "    n1 --> n2", "    n2 --> n3"),
    ]
    with pytest.raises(CommandError, match="there are: two-hops"):
        command("describe", "typo")
