from datetime import UTC, datetime

import pytest
from confluent_kafka import TopicPartition
from django.core.management import CommandError

from datastreams import Reject, Topic, pipeline
from datastreams.console import reset
from datastreams.console.audit import Operator
from datastreams.console.status import status
from datastreams.console.times import parse_time
from datastreams.kafka import clients
from datastreams.models import Position
from datastreams.models.history import Action
from tests.support.running import running
from tests.support.waiting import eventually

NOON = datetime.now(UTC).timestamp() // 86_400 * 86_400 - 43_200


def fill(topic, numbers, partition=0):
    """Order n is stamped n minutes after noon yesterday."""
    topic.ensure()
    producer = clients.producer()
    for n in numbers:
        at = int(NOON + 60 * n) * 1000
        producer.produce(topic.name, b'{"number":%d}' % n, b"k", partition, timestamp=at)
    assert producer.flush() == 0


def report():
    return status().pipelines[0]


@pytest.mark.django_db(transaction=True)
def test_expired_records_wait_for_the_operators_word(shipping, orders, delivered, command, root):
    fill(orders, [0, 1])
    fill(orders, [100], partition=1)
    with running(shipping):
        eventually(lambda: report().lag == 0)
    fill(orders, range(2, 8))
    [deleted] = clients.admin().delete_records([TopicPartition(orders.name, 0, 5)]).values()
    deleted.result()
    delivered.clear()
    with running(shipping):
        eventually(lambda: report().state == "paused")
        assert "--to unread" in report().reason
        assert "3 records expired" in root.get(f"/admin/datastreams/pipeline/{orders.name}/").text
        with pytest.raises(CommandError, match="Nothing was moved"):
            command("reset", shipping.name, "--to", "unread")
        assert delivered == []
        told = command("reset", shipping.name, "--to", "unread", input="y\n")
        assert "3 records given up as expired" in told
        eventually(lambda: (report().state, report().lag) == ("running", 0))
    assert delivered == [5, 6, 7]


@pytest.mark.django_db(transaction=True)
def test_a_running_pipeline_of_two_stages_reads_again_once(orders, delivered, command):
    middle = Topic(f"{orders.name}-middle", value=orders.value, partitions=1)

    @pipeline(orders.name)
    def two_stages(flow):
        flow.stream(orders).to(middle)
        flow.stream(middle).to(lambda record: delivered.append(record.value.number))

    fill(orders, range(5))
    with running(two_stages):
        eventually(lambda: len(delivered) == 5 and report().lag == 0)
        moment = datetime.fromtimestamp(NOON + 150, UTC).isoformat()
        assert "2 records read again" in command("reset", orders.name, "--to", moment, "--yes")
        eventually(lambda: len(delivered) >= 7 and report().lag == 0)
    assert delivered == [0, 1, 2, 3, 4, 3, 4]


def test_the_page_skips_only_what_it_showed(shipping, orders, root):
    fill(orders, range(4))
    url = f"/admin/datastreams/pipeline/{shipping.name}/reset/"
    page = root.get(url, {"to": "latest"})
    assert "4 records skipped" in page.text
    assert not Position.objects.exists()
    fill(orders, [4])
    root.post(url, {"plan": page.context["sealed"]})
    assert report().lag == 1
    assert Action.objects.values_list("by", "what").get() == (
        "root",
        "Reset to latest: 4 records skipped",
    )


@pytest.mark.django_db(transaction=True)
def test_a_skip_never_takes_a_running_pipeline_back(shipping, orders):
    fill(orders, range(2))
    plan = reset.plan(shipping, "latest")
    fill(orders, range(2, 5))
    with running(shipping):
        eventually(lambda: report().lag == 0)
    reset.apply(plan, Operator("late"))
    assert report().lag == 0


def test_a_plan_counts_unfinished_records_as_unread(db, shipping, orders):
    fill(orders, range(10))
    Position.objects.create(
        pipeline=shipping.name,
        stage=shipping.stages[0].name,
        partition=0,
        topic_id=orders.ensure().id,
        next_offset=6,
        unfinished=[1, 4],
    )
    for to, summary in {
        " Earliest": "4 records read again",
        "latest": "6 records skipped",
        f"{orders.name}[0]@3": "2 records read again, 1 record skipped",
    }.items():
        assert reset.plan(shipping, to).summary == summary
    assert reset.plan(shipping, "unread").moves == []
    for to, complaint in {
        "yesterday": "is not a time",
        "2999-01-01": "in the future",
        f"{orders.name}[0]@11": "from 0 to 10",
        "other[0]@1": "does not read",
    }.items():
        with pytest.raises(Reject, match=complaint):
            reset.plan(shipping, to)


@pytest.mark.parametrize(
    "text",
    ["2026-07-01 14:30", " 2026-07-01t14:30:00 ", "2026-07-01T12:30Z", "2026-07-01 12:30:00 UTC"],
)
def test_a_time_with_no_zone_is_local(settings, text):
    settings.TIME_ZONE = "Europe/Berlin"
    assert parse_time(text) == datetime(2026, 7, 1, 12, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "text", ["01/02/2026", "20260701", "2026-13-01", "2026-10-25 02:30", "1969-01-01", "99999d", ""]
)
def test_an_ambiguous_or_impossible_time_is_refused(settings, text):
    settings.TIME_ZONE = "Europe/Berlin"
    with pytest.raises(Reject):
        parse_time(text)
