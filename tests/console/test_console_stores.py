import json
from datetime import timedelta

import pytest
from confluent_kafka import TopicPartition
from django.core.management import CommandError

from datastreams import Topic, Tumbling, lookup, pipeline
from datastreams.console import reset
from datastreams.console.status import status
from datastreams.kafka import clients
from datastreams.models import Parked, Pause
from tests.console.test_console_reset import fill
from tests.console.test_console_status import beat
from tests.support.kafka import produce
from tests.support.running import running
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def _state_dir(settings, tmp_path):
    settings.DATASTREAMS = settings.DATASTREAMS | {"STATE_DIR": str(tmp_path), "PARTITIONS": 2}


@pytest.fixture
def counting(orders):
    """Counts even and odd numbers, after a topic of its own and a repartition."""
    middle = Topic(f"{orders.name}-middle", value=orders.value)

    @pipeline(orders.name)
    def counting(flow):
        flow.stream(orders).to(middle)
        flow.stream(middle).group_by(lambda order: order.number % 2).count(name="by_parity")

    return counting


def caught_up():
    report = status().pipelines[0]
    return (report.state, report.lag) == ("running", 0)


@pytest.mark.django_db(transaction=True)
def test_a_reset_rebuilds_state_and_counts_nothing_twice(counting, orders, command, root):
    page = f"/admin/datastreams/pipeline/{counting.name}/"
    fill(orders, range(5))
    with running(counting):
        produce(orders.name, [(b"bad", b"{")])
        eventually(lambda: lookup(counting, "by_parity", 0) == 3 and Parked.objects.exists())
        eventually(lambda: status().pipelines[0].stages[-1].stores[0][1])
        assert "Look up a key" in root.get(page).text
        for key, value in {" 0": "3", "7": None, "<b>": None}.items():
            assert root.get(f"{page}store/by_5Fparity/key/", {"key": key}).context["value"] == value
        assert root.get(f"{page}store/typo/key/").status_code == 404

        told = command("reset", counting.name, "--to", "latest", "--yes")
        assert "all state cleared" in told
        assert "drops 1 parked record" in told
        fill(orders, [6])
        eventually(lambda: lookup(counting, "by_parity", 0) == 1)

    # Unread in the middle topic: the first stage is about to write it there again.
    produce(f"{orders.name}-middle", [(b"k", b'{"number":6}')])
    command("reset", counting.name, "--to", "earliest", "--yes")
    with running(counting):
        eventually(lambda: lookup(counting, "by_parity", 1) == 2 and caught_up())
        eventually(lambda: lookup(counting, "by_parity", 0) == 4 and caught_up())
    assert (lookup(counting, "by_parity", 0), Parked.objects.count()) == (4, 1)
    assert not Pause.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_windows_are_listed_and_lost_history_is_not_rebuilt(orders, command, staff):
    @pipeline(orders.name)
    def hourly(flow):
        windows = Tumbling(timedelta(hours=1), grace=timedelta(hours=1))
        flow.stream(orders).group_by_key().window(windows).count(name="hours")

    url = f"/admin/datastreams/pipeline/{hourly.name}/store/hours/key/?key=k"
    assert staff("view_console").get(url).status_code == 403
    client = staff("view_console", "view_payload")
    fill(orders, [1, 2, 61])

    def counts():
        return [each["value"] for each in json.loads(client.get(url).context.get("value") or "[]")]

    with running(hourly):
        eventually(lambda: counts() == [2, 1])
    [deleted] = clients.admin().delete_records([TopicPartition(orders.name, 0, 1)]).values()
    deleted.result()
    with pytest.raises(CommandError, match="no longer has its oldest records"):
        command("reset", hourly.name, "--to", "earliest", "--yes")
    assert not reset.plan(hourly, "unread").clears
    assert counts() == [2, 1]


def test_a_restore_shows_its_progress_over_all_replicas(counting, root):
    *others, keeper = (f"{counting.name}/{stage.name}" for stage in counting.stages)
    for stage in others:
        beat(stage, "a")
    for process, done in (("a", 0), ("b", 1500)):
        figures = {
            "restore": {"done": done, "total": 2000},
            "stores": {"by_parity": {"bytes": 512}},
        }
        beat(keeper, process, "restoring", "Reading.", **figures)
    assert status().pipelines[0].reason == "Reading. 1,500 of 4,000 records are done."
    page = root.get(f"/admin/datastreams/pipeline/{counting.name}/").text
    assert '<progress value="1500" max="4000">' in page
    assert "keeps 1.0\xa0KB" in page


def test_nobody_can_publish_to_a_topic_of_state(counting, root):
    for topic in (counting.stages[-1].topic.name, counting.stores["by_parity"].changelog):
        url = f"/admin/datastreams/topic/{topic}/publish/"
        assert "Only Datastreams itself" in root.post(url, {"key": "k", "value": "{}"}).text
