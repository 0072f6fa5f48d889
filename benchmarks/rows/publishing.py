"""`publish()`, directly and through the outbox."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import transaction

from benchmarks import data
from benchmarks.harness import OURS, Figures, Run, at_least, benchmark, check, kafka, latency
from datastreams import Topic

TOPIC = "published"
KEYS = 1000


def flights(count: int) -> tuple[Topic[str, Any], list[Any]]:
    from sourcesink.flights.streams import Flight

    topic = Topic(TOPIC, key=str, value=Flight)
    return topic, [topic.value.decode(flight[1] or b"") for flight in data.flights(count)]


def check_order(run: Run) -> None:
    lengths: dict[bytes | None, list[int]] = {}
    for message in run.read(TOPIC):
        lengths.setdefault(message.key(), []).append(data.decode(message.value() or b"")["length"])
    wanted = {b"%d" % key: list(range(key, run.size, KEYS)) for key in range(min(KEYS, run.size))}
    check(lengths == wanted, "The topic does not hold each record once, in order.")


def timed(call: Callable[[str, Any], object], values: list[Any]) -> Figures:
    """One caller, who waits for each record before the next."""
    call("0", values[0])
    seconds, cpu = [], time.process_time()
    for number, value in enumerate(values[1:], 1):
        began = time.perf_counter()
        call(str(number % KEYS), value)
        seconds.append(time.perf_counter() - began)
    cpu = time.process_time() - cpu
    return {"rate": len(seconds) / sum(seconds), "cpu": cpu / len(seconds) * 1e6} | latency(seconds)


def directly(count: int) -> Figures:
    topic, values = flights(count)
    return timed(topic.publish, values)


def with_the_client(count: int) -> Figures:
    topic, values = flights(count)
    producer = kafka.producer({"linger.ms": 0, "socket.nagle.disable": True})

    def send(key: str, value: Any) -> None:
        producer.produce(topic.name, topic.value.encode(value), key)
        producer.flush()

    return timed(send, values)


def one_by_one(side: Callable[[int], Figures], run: Run) -> Figures:
    run.load(TOPIC, [])
    figures: Figures = run.call(side, run.size)
    check_order(run)
    return figures


benchmark(
    "publish",
    "publish(), one caller",
    size=5000,
    sides={
        OURS: partial(one_by_one, directly),
        "bare client": partial(one_by_one, with_the_client),
    },
)


def in_a_transaction(count: int) -> Figures:
    topic, values = flights(count)
    began = time.perf_counter()
    with transaction.atomic():
        for number, value in enumerate(values):
            topic.publish(str(number % KEYS), value)
    return {"publish() and commit, µs": (time.perf_counter() - began) / count * 1e6}


def drain(run: Run) -> Figures:
    run.load(TOPIC, [])
    figures: Figures = run.call(in_a_transaction, run.size)
    with run.connect(options="-c enable_seqscan=off") as database:

        def first() -> int | None:
            return database.execute("SELECT min(id) FROM datastreams_outbox").fetchone()[0]  # type: ignore[no-any-return]

        # One transaction's rows are numbered with no gaps, and leave in that order.
        start = first() or 0
        app = run.start("run", "--only", "soap-to-db", wait=False)
        figures |= app.drain(lambda: (first() or start + run.size) - start, run.size)
    check_order(run)
    return figures


benchmark(
    "outbox",
    "Outbox to topic",
    size=60_000,
    sides={OURS: drain},
    targets=[at_least("rate", 10_000)],
)
