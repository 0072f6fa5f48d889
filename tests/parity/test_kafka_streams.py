"""The same seeded inputs through real Kafka Streams and through Datastreams, on one broker.

Kafka Streams' side is `Parity.java` in `benchmarks/twins/kafka-streams`.
"""

import operator
import os
import random
import subprocess
import time
from collections import defaultdict
from datetime import timedelta

import pytest

from benchmarks import twins
from benchmarks.harness import kafka
from datastreams import Hopping, Session, Topic, Tumbling, Windowed, pipeline
from datastreams.formats import Format
from datastreams.models import Parked
from tests.support.running import running
from tests.support.waiting import eventually

PARTITIONS = 2
SIZE, GRACE = timedelta(seconds=10), timedelta(seconds=5)
#: Every record of these counts. Of the others, which are tables, only each key's last does.
EVENTS = ("stream-table-", "stream-stream-", "tumbling-final", "hopping-final", "session-final")
KINDS = 21


def inputs(seed):
    """Times are whole seconds, so that many fall exactly on the edge of a window."""
    pick = random.Random(seed).randrange
    start = (int(time.time()) - 7200) // 60 * 60_000

    def stream(disorder, shift=0):
        return [
            (b"k%d" % pick(22), b"%d" % pick(1, 10**6), start + 1000 * (n - pick(disorder)) + shift)
            for n in range(400)
        ]

    def table(keys):
        return [
            (b"k%d" % pick(keys), b"%d" % pick(1, 1000) if pick(4) else None, start + 1000 * n)
            for n in range(400)
        ]

    # Kafka Streams keeps time by partition, so closing every window takes a record on each.
    closing = [(b"z%d" % n, b"1", start + 3_600_000) for n in range(10)]
    return {
        "left": stream(disorder=4) + closing,
        "right": stream(disorder=4) + closing,
        # Between the tables' times, since the order of a tie is promised by neither.
        "events": stream(disorder=1, shift=500),
        "rows": table(keys=26),
        "others": table(keys=20),
    }


def foreign_key(value: int) -> str | None:
    return f"k{value % 25}" if value % 7 else None


def group(value: int) -> str:
    return f"g{value % 12}"


def text(value):
    if isinstance(value, Windowed):
        start, end = (round(edge.timestamp() * 1000) for edge in (value.start, value.end))
        return f"{value.key}@{start}-{end}"
    if isinstance(value, tuple):
        return ",".join("-" if part is None else str(part) for part in value)
    return str(value)


AS_TEXT = Format(lambda value: text(value).encode(), bytes.decode)


def results(flow, topics):
    """Yield the name of each kind, and its stream or table."""
    left, right, events = (flow.stream(topics[name]) for name in ("left", "right", "events"))
    rows, others = flow.table(topics["rows"]), flow.table(topics["others"])

    for how, method in {"inner": "join", "left": "left_join", "outer": "outer_join"}.items():
        kind = f"stream-stream-{how}"
        yield kind, getattr(left, method)(right, within=SIZE, grace=GRACE, name=kind)
        if how != "outer":
            yield (kind := f"stream-table-{how}"), getattr(events, method)(others, name=kind)
            yield (kind := f"table-table-{how}"), getattr(rows, method)(others, name=kind)
            kind = f"foreign-key-{how}"
            yield kind, getattr(rows, method)(others, on=foreign_key, name=kind)

    by_key, add, subtract = left.group_by_key(), operator.add, operator.sub
    yield (kind := "stream-count"), by_key.count(name=kind)
    yield (kind := "stream-reduce"), by_key.reduce(lambda a, b: max(a, b), name=kind)
    yield (kind := "stream-aggregate"), left.group_by(group).aggregate(int, add=add, name=kind)

    grouped = rows.group_by(group)
    yield (kind := "table-count"), grouped.count(name=kind)
    yield (kind := "table-reduce"), grouped.reduce(add=add, subtract=subtract, name=kind)
    squares = {"add": lambda sum, n: sum + n * n, "subtract": lambda sum, n: sum - n * n}
    yield (kind := "table-aggregate"), grouped.aggregate(int, **squares, name=kind)

    hopping = Hopping(SIZE, every=timedelta(seconds=4), grace=GRACE)
    for final, suffix in ((False, ""), (True, "-final")):
        for kind, windowed in {
            f"tumbling{suffix}": by_key.window(Tumbling(SIZE, grace=GRACE), final=final),
            f"hopping{suffix}": by_key.window(hopping, final=final),
            f"session{suffix}": by_key.sessions(Session(SIZE, grace=GRACE), final=final),
        }.items():
            yield kind, windowed.reduce(add, name=kind)


def outcome(records):
    """Return the sorted results of each kind, from (kind, key, value) in order of output."""
    events, tables = defaultdict(list), defaultdict(dict)
    for kind, key, value in records:
        if key.startswith("z"):
            continue
        if kind.startswith(EVENTS):
            events[kind].append((key, value))
        else:
            tables[kind][key] = value
    rows = {
        kind: [row for row in last.items() if row[1] is not None] for kind, last in tables.items()
    }
    return {kind: sorted(found) for kind, found in (events | rows).items()}


def through_kafka_streams(prefix, directory):
    kafka.create(f"{prefix}theirs", PARTITIONS)
    settings = {
        "state.dir": directory,
        "commit.interval.ms": 100,
        "statestore.cache.max.bytes": 0,
        # Or it looks for unmatched records only once a second, and only when another comes.
        "__emit.interval.ms.kstreams.outer.join.spurious.results.fix__": 0,
    }
    quick = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
    command = twins.kafka_streams_command("parity", settings, quick)
    subprocess.run(
        command, env=os.environ | {"DATASTREAMS_PREFIX": prefix}, check=True, timeout=300
    )
    return outcome(
        (*message.key().decode().split("/"), message.value() and message.value().decode())
        for message in kafka.read(f"{prefix}theirs")
    )


@pytest.mark.django_db(transaction=True)
def test_each_join_aggregate_and_window_ends_as_in_kafka_streams(name, settings, tmp_path):
    settings.DATASTREAMS = settings.DATASTREAMS | {"PARTITIONS": PARTITIONS}
    topics = {}
    for topic, records in inputs(seed=1).items():
        topics[topic] = Topic(f"{name}.{topic}", key=str, value=int)
        kafka.create(topics[topic].name, PARTITIONS)
        kafka.send(kafka.producer(), topics[topic].name, records)

    expected = through_kafka_streams(f"{name}.", tmp_path)
    assert len(expected) == KINDS
    assert all(expected.values())
    # A listed difference: Kafka Streams keeps a group that has lost its last row.
    for kind in ("table-count", "table-reduce", "table-aggregate"):
        assert "0" in dict(expected[kind]).values()
        expected[kind] = [row for row in expected[kind] if row[1] != "0"]

    outputs = {kind: Topic(f"{name}.ours.{kind}", key=AS_TEXT, value=AS_TEXT) for kind in expected}

    @pipeline(name)
    def everything(flow):
        for kind, result in results(flow, topics):
            result.to(outputs[kind])

    def ours():
        return outcome(
            (kind, message.key().decode(), message.value() and message.value().decode())
            for kind, topic in outputs.items()
            for message in kafka.read(topic.name)
        )

    def agrees():
        found = ours()
        for kind in expected:
            assert (kind, found.get(kind)) == (kind, expected[kind])
        return True

    with running(everything):
        eventually(agrees, timeout=120)
    # Stopping commits what was under way, so a result too many would show now.
    assert agrees()
    assert not Parked.objects.exists()
