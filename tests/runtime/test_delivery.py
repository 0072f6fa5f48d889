import logging
import random
import threading
import time

import pytest
from confluent_kafka import TopicPartition
from django.db import connection

from datastreams import Doubtful, Reject, Retry, Topic, Unavailable, pipeline
from datastreams.kafka.clients import admin
from datastreams.models import Parked, Pause
from datastreams.sinks import BatchSink, FunctionSink
from tests.runtime.helpers import (
    QUICK,
    Script,
    caught_up,
    delete_topic,
    deliver,
    discard,
    parked,
    replay,
    send,
    stage,
)
from tests.support.kafka import produce, read
from tests.support.running import running
from tests.support.waiting import eventually

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_retrying_key_holds_its_own_records_and_no_others(topic):
    sink = Script(A1=[OSError(), OSError()])
    send(topic, "A1", "A2", "B1")
    with running(deliver(topic, sink, retry=Retry())):
        eventually(lambda: parked() == [("A1", "retrying"), ("A2", "held")])
        send(topic, "A3")
        eventually(lambda: len(sink.done) == 4 and not parked())
    assert sink.done == ["B1", "A1", "A2", "A3"]
    assert [value for value in sink.tried if value != "B1"] == ["A1", "A1", "A1", "A2", "A3"]
    keys = {record.value: set() for record in sink.records}
    for record in sink.records:
        keys[record.value].add(record.idempotency_key)
    assert [len(each) for each in keys.values()] == [1, 1, 1, 1]
    assert len(set.union(*keys.values())) == 4


def test_held_records_flow_in_order_after_a_replay_or_a_discard(topic):
    sink = Script(A1=[Reject("no")], B1=ValueError("never"))
    send(topic, "A1", "B1", "A2", "B2", "C1")
    with running(deliver(topic, sink)):
        expected = [("A1", "dead"), ("B1", "dead"), ("A2", "held"), ("B2", "held")]
        eventually(lambda: parked() == expected)
    assert (sink.tried.count("A1"), sink.tried.count("B1"), sink.done) == (1, 3, ["C1"])
    letter = Parked.objects.get(offset=1)
    assert (letter.error, letter.attempts) == ("ValueError: never", 3)
    assert "helpers.py" in letter.traceback

    send(topic, "A3")
    with running(deliver(topic, sink)):
        eventually(lambda: ("A3", "held") in parked())
        replay(offset=0)
        eventually(lambda: sink.done == ["C1", "A1", "A2", "A3"])
        discard(offset=1)
        eventually(lambda: not parked())
    assert sink.done == ["C1", "A1", "A2", "A3", "B2"]


def test_a_busy_key_gets_free_of_its_backlog(topic):
    sink = Script(A0=[Reject()])
    values = [f"A{number}" for number in range(1500)]
    send(topic, *values[:1000])
    with running(deliver(topic, sink)):
        eventually(lambda: Parked.objects.count() == 1000)
        replay()
        for start in range(1000, 1500, 10):
            send(topic, *values[start : start + 10])
        eventually(lambda: len(sink.done) >= 1500 and not parked())
    assert sink.done == values


def test_without_hold_key_or_a_key_nothing_waits(topic):
    sink = Script(A1=Reject(), x1=Reject(), B1=Reject())
    send(topic, "A1", "A2", "B1")
    produce(topic.name, [(None, b"x1"), (None, b"x2")])
    with running(deliver(topic, sink, hold_key=False)):
        eventually(lambda: caught_up(topic))
    assert sorted(sink.done) == ["A2", "x2"]
    overtaken = {bytes(row.value): row.overtaken for row in Parked.objects.all()}
    assert overtaken == {b"A1": True, b"B1": False, b"x1": False}


@pytest.mark.parametrize("outage", [Unavailable("503"), ConnectionRefusedError(), TimeoutError()])
def test_an_outage_makes_no_dead_letters(topic, outage):
    sink = Script(all=outage)
    send(topic, "A1", "B1", "A2")
    with running(deliver(topic, sink)) as supervisor:
        eventually(lambda: len(sink.tried) > 10)
        assert (stage(supervisor).state, parked()) == ("waiting", [])
        sink.errors.clear()
        eventually(lambda: len(sink.done) == 3 and stage(supervisor).state == "running")
    assert sink.done.index("A1") < sink.done.index("A2")


def test_retry_after_silences_every_thread(topic):
    times = []

    def sink(record):
        times.append(time.monotonic())
        if len(times) == 1:
            raise Unavailable("429", retry_after=1.5)

    send(topic, "A1")
    with running(deliver(topic, sink)) as supervisor:
        eventually(lambda: stage(supervisor).state == "waiting" or len(times) > 1)
        send(topic, "B1", "C1")
        eventually(lambda: len(times) == 4)
    assert times[1] - times[0] >= 1.5


def test_a_timeout_is_a_failure_once_others_succeed(topic):
    sink = Script(A1=Doubtful("no answer"))
    send(topic, "A1")
    with running(deliver(topic, sink)):
        eventually(lambda: send(topic, "B1") or ("A1", "dead") in parked())


def test_many_failures_in_a_row_count_as_an_outage_and_get_fresh_attempts(topic):
    sink = Script(all=ValueError("500"))
    topic.ensure()
    produce(topic.name, [(b"%d" % n, b"%d" % n) for n in range(60)])
    with running(deliver(topic, sink, threads=4)) as supervisor:
        eventually(lambda: Parked.objects.filter(state="dead").count() == 60)
        produce(topic.name, [(b"%d" % n, b"%d" % n) for n in range(60, 300)])
        eventually(lambda: "100 records failed in a row" in stage(supervisor).reason)
        assert len(set(sink.tried)) < 150
        sink.errors.clear()
        eventually(lambda: len(sink.done) >= 300 and not parked())
    assert sorted(map(int, sink.done)) == list(range(300))


def test_a_full_parking_table_pauses_the_stage(topic, settings):
    settings.DATASTREAMS = settings.DATASTREAMS | {"MAX_PARKED": 3}
    sink = Script(A1=[Reject()])
    send(topic, "A1", "A2", "A3")
    with running(deliver(topic, sink)) as supervisor:
        eventually(lambda: "MAX_PARKED" in stage(supervisor).reason)
        send(topic, "B1")
        time.sleep(1.5)
        assert (stage(supervisor).state, sink.done) == ("paused", [])
        replay()
        eventually(lambda: sorted(sink.done) == ["A1", "A2", "A3", "B1"])


def test_replicas_that_come_and_go_keep_order(name):
    topic, seen, rng = Topic(name, value=str), {}, random.Random(3)

    def sink(record):
        time.sleep(rng.random() / 25)
        seen.setdefault(record.key, []).append(int(record.value))

    produce(name, [(b"%d" % (n % 50), b"%d" % (n // 50)) for n in range(5000)])
    declared = deliver(topic, sink, threads=6)
    with running(declared):
        for _ in range(5):
            with running(declared) as second:
                eventually(lambda: stage(second).detail()["partitions"])
        eventually(lambda: caught_up(topic), timeout=120)
    assert seen == {str(key): list(range(100)) for key in range(50)}


def test_replicas_divide_a_rate_as_they_divide_the_partitions(name):
    declared = deliver(Topic(name, value=str), print, rate=60)

    def share(supervisor):
        assignment = stage(supervisor)._loop and stage(supervisor)._loop.assignment
        return assignment and assignment.pool._pace.rate

    with running(declared) as first:
        eventually(lambda: share(first) == 60)
        with running(declared) as second:
            eventually(lambda: (share(first), share(second)) == (30, 30))


def test_an_expired_position_is_reported_and_not_skipped(topic):
    sink = Script()
    send(topic, "A1")
    with running(deliver(topic, sink)):
        eventually(lambda: sink.done)
    send(topic, "A2", "A3", "A4")
    for answer in admin().delete_records([TopicPartition(topic.name, 0, 3)]).values():
        answer.result()
    with running(deliver(topic, sink)) as supervisor:
        eventually(lambda: stage(supervisor).state == "paused")
        assert f"Offsets 1 to 2 of {topic.name}[0] expired unread" in stage(supervisor).reason
    assert sink.done == ["A1"]


def test_a_topic_made_anew_is_read_from_its_start(topic):
    sink = Script(D1=[Reject()])
    send(topic, "D1", "A1", "A2", "A3")
    with running(deliver(topic, sink)):
        eventually(lambda: caught_up(topic))
        delete_topic(topic)
        send(topic, "B1", "D2")
        eventually(lambda: "B1" in sink.done and len(parked()) == 2)
        replay()
        eventually(lambda: sink.done == ["A1", "A2", "A3", "B1", "D1", "D2"])


def test_the_offset_waits_while_the_parking_table_cannot_be_written(topic):
    sink = Script(A1=Reject())
    with running(deliver(topic, sink)) as supervisor, connection.cursor() as cursor:
        eventually(lambda: stage(supervisor).state == "running")
        cursor.execute("ALTER TABLE datastreams_parked ADD CONSTRAINT shut CHECK (false)")
        try:
            send(topic, "A1", "B1")
            eventually(lambda: "cannot save" in stage(supervisor).reason)
            assert not caught_up(topic)
        finally:
            cursor.execute("ALTER TABLE datastreams_parked DROP CONSTRAINT shut")
        eventually(lambda: caught_up(topic))
    assert (sink.done, parked()) == (["B1"], [("A1", "dead")])


def test_a_huge_letter_stays_the_same_size_through_replays(topic):
    value = "A" + random.Random(9).randbytes(4_000_000).hex()
    sink = Script(all=Reject("\0\ud800" + "long " * 40_000))
    topic.ensure()
    produce(topic.name, [(b"A", value.encode(), [("trace", b"1")])])
    with running(deliver(topic, sink, dlt=True)):
        first = eventually(Parked.objects.filter(state="dead", announced=True).first)
        for count in range(2, 22):
            replay()
            eventually(lambda count=count: len(sink.tried) == count)
            eventually(Parked.objects.filter(state="dead").exists)
    last = Parked.objects.get()
    assert (bytes(last.value), last.headers) == (value.encode(), first.headers)
    assert len(last.error) == len(first.error) < 3000
    assert len(last.traceback) < 17_000
    assert [copy.value() for copy in read(f"{topic.name}-dlt")] == [value.encode()]


def test_a_dead_letter_is_copied_with_springs_headers_and_not_logged(name, caplog):
    caplog.set_level(logging.DEBUG, "datastreams")
    topic = Topic(name, value=dict[str, int], partitions=1)
    topic.ensure()
    produce(name, [(b"k", b"{}"), (b"secret-key", b'{"n": "secret"}', [("trace", b"7")])])
    with running(deliver(topic, lambda record: None, dlt=True)):
        [copy] = eventually(lambda: read(f"{name}-dlt"))
    headers = dict(copy.headers())
    assert (copy.key(), copy.value(), headers["trace"]) == (b"secret-key", b'{"n": "secret"}', b"7")
    assert headers["kafka_dlt-original-topic"] == name.encode()
    assert headers["kafka_dlt-original-partition"] == bytes(4)
    assert headers["kafka_dlt-original-offset"] == bytes(7) + b"\1"
    assert b"Expected `int`, got `str`" in headers["kafka_dlt-exception-message"]
    assert "dead letter" in caplog.text
    assert "secret" not in caplog.text


def test_deletes_reach_a_sink_that_takes_them_and_are_letters_elsewhere(topic):
    deleted = []
    topic.ensure()
    produce(topic.name, [(b"A", None)])

    @pipeline(topic.name)
    def declared(flow):
        stream = flow.stream(topic).map_values(str.upper).filter(str.isupper)
        stream.to(FunctionSink(print, delete=lambda record: deleted.append(record.key)))
        stream.to(print, name="plain")
        stream.skip_deletes().to(print, name="skipping")

    with running(declared) as supervisor:
        eventually(lambda: sum(each.handled for each in supervisor.workers if each.pipeline) == 2)
        letter = eventually(Parked.objects.first)
    assert (deleted, Parked.objects.count()) == (["A"], 1)
    assert (letter.position.stage, letter.state) == (f"{topic.name}.plain", "dead")


def test_a_batch_sink_gets_one_record_per_key_and_a_bad_batch_is_split(topic):
    batches = []

    class Batches(BatchSink):
        def send_batch(self, records):
            values = [record.value for record in records]
            if "C1" in values:
                raise Reject("one of these is bad")
            batches.append([value for value in values if value != "D1"])
            return {values.index("D1"): Reject()} if "D1" in values else {}

    send(topic, *[key + number for number in "12" for key in "ABCDEFGH"])
    with running(deliver(topic, Batches())):
        eventually(lambda: caught_up(topic))
    assert parked() == [("C1", "dead"), ("D1", "dead"), ("C2", "held"), ("D2", "held")]
    assert sorted(value for batch in batches for value in batch) == [
        key + number for key in "ABEFGH" for number in "12"
    ]
    assert max(map(len, batches)) > 1
    assert all(len({value[0] for value in batch}) == len(batch) for batch in batches)


def test_a_pause_and_starting_from_now(topic):
    sink = Script()
    send(topic, "A0")
    with running(deliver(topic, sink, start="now")) as supervisor:
        send(topic, "A1")
        eventually(lambda: sink.done)
        Pause.objects.create(pipeline=topic.name)
        eventually(lambda: stage(supervisor).state == "paused")
        send(topic, "A2")
        time.sleep(1)
        assert sink.done == ["A1"]
        Pause.objects.all().delete()
        eventually(lambda: sink.done == ["A1", "A2"])


def test_a_stop_hands_back_a_call_that_hangs(topic):
    release, done = threading.Event(), []

    def sink(record):
        if record.value == "A1" and not release.is_set():
            release.wait()
            return
        done.append(record.value)

    send(topic, "A1", "B1", "A2")
    with running(deliver(topic, sink)):
        eventually(lambda: done)
    release.set()
    with running(deliver(topic, sink)):
        eventually(lambda: caught_up(topic))
    assert done == ["B1", "A1", "A2"]


def test_a_sink_that_exits_is_only_a_failure(topic):
    send(topic, "A1")
    with running(deliver(topic, Script(A1=SystemExit(1)), retry=QUICK)):
        eventually(lambda: parked() == [("A1", "dead")])
