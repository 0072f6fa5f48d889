from types import SimpleNamespace

import pytest

from datastreams import Reject, Topic, Unavailable, pipeline
from datastreams.kafka import cluster
from datastreams.models import Parked
from datastreams.records import ID_HEADER
from datastreams.runtime.ledger import Ledger
from datastreams.runtime.transactions import Transactions
from tests.runtime.helpers import QUICK, caught_up, discard, parked, replay, send, stage
from tests.support.kafka import produce, read
from tests.support.running import running
from tests.support.waiting import eventually

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def out(name):
    return Topic(f"{name}-out", value=str, partitions=1)


def values(topic):
    return [message.value().decode() for message in read(topic.name)]


def copying(topic, out, errors):
    """Each value goes to `out` twice; `errors[value]` strikes between the two."""

    def second(value):
        if error := errors.get(value):
            raise error
        return value.lower()

    @pipeline(topic.name, retry=QUICK)
    def declared(flow):
        stream = flow.stream(topic)
        stream.to(out)
        stream.map_values(second).to(out)

    return declared


def test_a_failed_record_leaves_no_output_and_replays_in_order(topic, out):
    errors = {"A1": ValueError("bad"), "C1": Reject()}
    send(topic, "A1", "B1", "A2", "C1", "C2")
    with running(copying(topic, out, errors)):
        expected = [("A1", "dead"), ("A2", "held"), ("C1", "dead"), ("C2", "held")]
        eventually(lambda: parked() == expected and values(out) == ["B1", "b1"])
        assert Parked.objects.get(offset=0).step == "map_values(second)"
        errors.clear()
        replay(offset=0)
        eventually(lambda: len(parked()) == 2)
        discard(offset=3)
        eventually(lambda: not parked() and caught_up(topic))
    assert values(out) == ["B1", "b1", "A1", "a1", "A2", "a2", "C2", "c2"]


def test_an_outage_in_a_step_waits_in_place(topic, out):
    errors = {"B1": Unavailable("the rates service is down")}
    send(topic, "A1", "B1", "C1")
    with running(copying(topic, out, errors)) as supervisor:
        eventually(lambda: "the rates service is down" in stage(supervisor).reason)
        eventually(lambda: values(out) == ["A1", "a1"])
        errors.clear()
        eventually(lambda: caught_up(topic))
    assert (values(out), parked()) == (["A1", "a1", "B1", "b1", "C1", "c1"], [])


def test_an_abort_after_parking_repeats_nothing_and_loses_nothing(topic, out, monkeypatch):
    commit, aborted = Transactions.commit, []

    def abort_once(self, outputs, offsets, before_commit):
        def crash():
            before_commit()
            if not aborted and parked():
                aborted.append(True)
                raise ConnectionError

        commit(self, outputs, offsets, crash)

    monkeypatch.setattr(Transactions, "commit", abort_once)
    send(topic, "A1", "A2", "A3", "B1")
    with running(copying(topic, out, {"A2": Reject()})):
        eventually(lambda: caught_up(topic))
    assert aborted
    assert values(out) == ["A1", "a1", "B1", "b1"]
    assert parked() == [("A2", "dead"), ("A3", "held")]


def test_a_crash_between_the_commit_and_the_row_applies_a_replay_once(topic, out, monkeypatch):
    errors, save, crashed = {"A1": Reject()}, Ledger.save, []

    def crash_once(self, positions, changes, now):
        if changes.removed and not crashed:
            crashed.append(True)
            raise ConnectionError
        save(self, positions, changes, now)

    monkeypatch.setattr(Ledger, "save", crash_once)
    send(topic, "A1", "A2")
    with running(copying(topic, out, errors)):
        eventually(lambda: len(parked()) == 2)
        errors.clear()
        replay()
        eventually(lambda: not parked())
    assert crashed
    assert values(out) == ["A1", "a1", "A2", "a2"]


def test_what_the_output_topic_would_refuse_is_a_dead_letter(topic, out):
    cluster.ensure(out.name, 1, {"max.message.bytes": "100000", "cleanup.policy": "compact"})
    send(topic, "A" * 200_000, "B1")
    produce(topic.name, [(None, b"keyless")])
    with running(copying(topic, out, {})):
        eventually(lambda: caught_up(topic))
    too_large, keyless = Parked.objects.order_by("offset").values_list("error", flat=True)
    assert "has 200001 bytes" in too_large
    assert "no key" in keyless
    assert values(out) == ["B1", "b1"]


def test_headers_travel_on_and_each_output_gets_its_own_id(topic, out):
    topic.ensure()
    produce(topic.name, [(b"A", b"A1", [("trace", b"7"), (ID_HEADER, b"change")])] * 2)
    with running(copying(topic, out, {})):
        eventually(lambda: caught_up(topic))
    headers = [dict(message.headers()) for message in read(out.name)]
    assert {each["trace"] for each in headers} == {b"7"}
    first, second, *repeated = (each[ID_HEADER] for each in headers)
    assert first != second
    assert repeated == [first, second]


def test_replicas_that_come_and_go_write_each_record_once(name, out):
    topic = Topic(name, value=str)
    declared = copying(topic, out, {})
    with running(declared):
        for turn in range(3):
            with running(declared) as second:
                produce(name, [(b"%d" % n, b"V%d-%d" % (n, turn)) for n in range(2000)])
                eventually(lambda: stage(second).detail()["partitions"])
        eventually(lambda: caught_up(topic))
    written = values(out)
    assert len(written) == len(set(written)) == 12_000


def test_a_partition_with_no_leader_is_an_outage_and_not_an_offset(topic, monkeypatch):
    def leaderless(wanted, **_):
        answer = SimpleNamespace(result=lambda: SimpleNamespace(offset=-1001))
        return dict.fromkeys(wanted, answer)

    monkeypatch.setattr(cluster, "admin", lambda: SimpleNamespace(list_offsets=leaderless))
    with pytest.raises(Unavailable, match="has no leader"):
        cluster.offsets(topic.name, [0], "uncommitted", timeout=0.1)
