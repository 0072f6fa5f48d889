"""What only a real broker and a real disk can show."""

import os
import shutil
import subprocess
from pathlib import Path

import msgspec
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.cimpl import NewPartitions

from datastreams import formats, lookup
from datastreams.conf import conf
from datastreams.devstack import tools
from datastreams.kafka import clients, cluster
from datastreams.models import Position
from datastreams.runtime import clearing
from datastreams.state.changelog import KafkaReader
from tests.runtime.helpers import stage
from tests.support.kafka import produce, read
from tests.support.running import running
from tests.support.waiting import eventually

pytestmark = pytest.mark.django_db(transaction=True)


def counting(live, words, out, name="counts", **options):
    return live.declare(
        lambda flow: flow.stream(words).group_by_key().count(name=name).to(out), **options
    )


def say(words, keys):
    produce(words.name, [(str(key).encode(), b"x") for key in keys])


def counts(out):
    return {record.key().decode(): int(record.value()) for record in read(out.name)}


@pytest.fixture
def restored(monkeypatch):
    """The changelog records that stages read back."""
    seen, read = [], KafkaReader.read

    def noting(self):
        seen.extend(records := read(self))
        return records

    monkeypatch.setattr(KafkaReader, "read", noting)
    return seen


def test_a_restart_restores_the_tail_and_a_wiped_disk_everything(live, restored):
    words, out = live.topic("words", str), live.output(int)
    declared = counting(live, words, out)
    assert [each.topic for each in declared.stages] == [words]  # no repartition
    for total, wipe, replayed in ((1, False, 0), (2, False, 0), (3, True, 1000)):
        if wipe:
            shutil.rmtree(conf().state_dir)
        say(words, range(500))
        with running(declared):
            eventually(
                lambda total=total: counts(out) == dict.fromkeys(map(str, range(500)), total)
            )
        assert len(restored) == replayed


def test_a_partition_moves_between_replicas_with_its_state(live):
    words, out = live.topic("words", str), live.output(int)
    declared = counting(live, words, out)
    with running(declared):
        say(words, range(30))
        eventually(lambda: len(read(out.name)) == 30)
        with running(declared) as second:
            eventually(lambda: stage(second).detail()["partitions"])
            say(words, range(30))
            eventually(lambda: len(read(out.name)) == 60)
            assert stage(second).handled > 0
        say(words, range(30))
        eventually(lambda: len(read(out.name)) == 90)
    assert counts(out) == dict.fromkeys(map(str, range(30)), 3)
    assert (lookup(declared, "counts", "7"), lookup(declared, "counts", "none")) == (3, None)


def test_aborted_records_never_show_and_a_restore_passes_them(live):
    words, out = live.topic("words", str, compact=True, partitions=1), live.output(int)
    declared = counting(live, words, out)
    words.ensure()
    with running(declared):
        say(words, "a")
        eventually(lambda: counts(out) == {"a": 1})
    shutil.rmtree(conf().state_dir)
    producer = clients.producer({"transactional.id": live.name})
    producer.init_transactions(30)
    for end in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(words.name, b"x", b"a")
        if end == producer.abort_transaction:
            producer.produce(declared.stores["counts"].changelog, b"99", b"s:a")
        producer.flush(30)
        end(30)
    with running(declared):
        eventually(Position.objects.filter(next_offset=5).exists)
        assert cluster.offsets(words.name, [0], "latest") == {0: 5}
    assert [record.value() for record in read(out.name)] == [b"1", b"2"]


def test_keys_land_where_javas_do_and_join(live):
    ours, javas = (live.topic(name, str, key=formats.INT64, partitions=12) for name in "oj")
    out = live.output(str, key=formats.INT64)
    javas.ensure()
    java = [
        tools.java_home() / "bin/java",
        "-XX:TieredStopAtLevel=1",
        "-cp",
        f"{tools.kafka_jars()}/*",
    ]
    arguments = [Path(__file__).with_name("Keys.java"), os.environ["KAFKA_BOOTSTRAP_SERVERS"]]
    subprocess.run([*java, *arguments, javas.name], check=True, capture_output=True)
    for key in range(-50, 50):
        ours.publish(key, "python")
    placed = [{r.key(): r.partition() for r in read(topic.name)} for topic in (ours, javas)]
    assert placed[0] == placed[1]

    def build(flow):
        flow.table(ours).join(flow.table(javas), name="j").map_values("+".join).to(out)

    run = live.run(build)
    run.settle()
    assert sorted(run.read(out)) == [(key, "python+java") for key in range(-50, 50)]


def test_an_internal_topic_is_kept_until_it_is_read(live):
    words, out = live.topic("words", str), live.output(int)
    run = live.run(lambda flow: flow.stream(words).group_by(str.upper).count(name="n").to(out))
    run.send(words, None, "a")
    assert run.read(out) == [("A", 1)]
    eventually(lambda: read(f"{live.name}.n.repartition") == [])
    assert cluster.limits(out.name).compacted


def blocked(declared):
    with running(declared) as supervisor:
        eventually(lambda: stage(supervisor).state == "paused")
        return stage(supervisor).reason


def test_a_deploy_that_would_orphan_or_misread_state_stops(live):
    words, out = live.topic("words", str), live.output(int)

    def keeping(*fields):
        holds = msgspec.defstruct("Tally", [("n", int, 0), *fields])

        def build(flow):
            tallies = flow.stream(words).group_by_key()
            tallies.aggregate(holds, add=lambda old, _: holds(old.n + 1), name="counts").map_values(
                lambda tally: tally.n
            ).to(out)

        return live.declare(build)

    for total, declared in enumerate([keeping(), keeping(("note", str, ""))], 1):
        with running(declared):
            say(words, "a")
            eventually(lambda total=total: counts(out) == {"a": total})
    assert "the field note was" in blocked(keeping(("note", int, 0)))
    assert "The store counts has state" in blocked(counting(live, words, out, "renamed"))
    clients.admin().create_partitions([NewPartitions(words.name, 5)])[words.name].result()
    eventually(lambda: words.ensure().partitions == 5)
    assert f"it has 3 partitions, and {words.name} now has 5" in blocked(keeping())
    with running(counting(live, words, out, "renamed", dropped=["counts"])):
        say(words, "a")
        eventually(lambda: counts(out) == {"a": 1})
    assert cluster.describe(f"{live.name}.counts.changelog") is None


def test_clearing_rebuilds_and_knows_when_history_is_incomplete(live):
    words, out = live.topic("words", str, partitions=1), live.output(int)
    declared = live.declare(
        lambda flow: flow.stream(words).group_by(str.upper).count(name="n").to(out)
    )
    words.ensure()
    say(words, "ab")
    with running(declared):
        eventually(lambda: len(read(out.name)) == 2)
        assert clearing.incomplete_inputs(declared) == []
        with clearing.cleared(declared):
            Position.objects.update(next_offset=0, generation=1)
        eventually(lambda: [r.value() for r in read(out.name)] == [b"1", b"2", b"1", b"2"])
    for answer in clients.admin().delete_records([TopicPartition(words.name, 0, 1)]).values():
        answer.result()
    assert clearing.incomplete_inputs(declared) == [words.name]
