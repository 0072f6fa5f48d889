"""From a commit in PostgreSQL to Kafka, and on to a REST endpoint."""

import re
import sys
import time
from collections.abc import Callable
from functools import partial

from benchmarks import data
from benchmarks.harness import (
    OURS,
    Figures,
    Process,
    Run,
    at_least,
    at_most,
    benchmark,
    check,
    kafka,
    latency,
)
from benchmarks.rest import (
    INSERT,
    QUANTITY,
    check_arrivals,
    ours_to_rest,
    spring_to_rest,
    streaming,
)
from benchmarks.twins import SPRING

PACE = 100
WARM_ROWS = 20_000

type Start = Callable[[Run, str], Process]


def big_transaction(start: Start, run: Run) -> Figures:
    receiver = run.receiver(0, QUANTITY)
    process = start(run, receiver.url)
    run.sql(INSERT, [0, run.size])
    figures = process.drain(receiver.count, run.size)
    check_arrivals(receiver, run.size, run.size)
    return figures


benchmark(
    "million",
    "One large transaction to REST",
    size=1_000_000,
    sides={
        OURS: partial(big_transaction, ours_to_rest),
        SPRING: partial(big_transaction, spring_to_rest),
    },
    shares={SPRING: 0.5},
    targets=[at_most("memory", 384), at_least("rate", 2, of=SPRING)],
)


def into_kafka(backfill: bool, run: Run) -> Figures:
    topic = {f"{run.prefix}orderproduct-topic": kafka.PARTITIONS}
    check(run.command("pause", "database-to-rest").returncode == 0, "It cannot be paused.")
    if backfill:
        run.sql(INSERT, [0, run.size])
    process = run.start("run", "--only", "database-to-rest", REST_ENDPOINT_URL=run.receiver().url)
    if not backfill:
        streaming(run, process)
        run.sql(INSERT, [0, run.size])
    figures = process.drain(lambda: kafka.ends(topic), run.size, every=0.05)
    # Offsets count transaction markers too, so the last few rows may still be on their way.
    process.reach(lambda: len(run.read("orderproduct-topic")), run.size)
    changes = (data.decode(message.value() or b"") for message in run.read("orderproduct-topic"))
    numbers = sorted(change["after"]["product_quantity"] for change in changes)
    check(numbers == list(range(run.size)), "The topic does not have each row once.")
    return figures


def debezium_alone(run: Run) -> Figures:
    process = streaming(run, run.spawn([sys.executable, "-m", "benchmarks.twins.debezium"]))
    run.sql(INSERT, [0, run.size])

    def count() -> int:
        return sum(int(size) for size in re.findall(r"(\d+) changes", process.log()))

    figures = process.drain(count, run.size, every=0.05)
    check(count() == run.size, f"It read {count():,} changes of {run.size:,}.")
    return figures


benchmark(
    "capture",
    "Capture into Kafka",
    size=200_000,
    sides={
        OURS: partial(into_kafka, False),
        "Debezium alone": debezium_alone,
        "backfill": partial(into_kafka, True),
    },
    targets=[at_least("rate", 0.8, of="Debezium alone")],
)


def commit_to_request(start: Start, run: Run) -> Figures:
    receiver = run.receiver(0, QUANTITY)
    process = start(run, receiver.url)
    # At this pace a JVM would need many minutes to warm up: so a burst, then a second at the pace.
    run.sql(INSERT, [0, WARM_ROWS])
    process.reach(receiver.count, WARM_ROWS)
    first, total = WARM_ROWS + PACE, WARM_ROWS + PACE + run.size
    committed = {}
    with run.connect(autocommit=False) as database, process.measure(PACE + run.size) as figures:
        began = time.monotonic()
        for tick, number in enumerate(range(WARM_ROWS, total)):
            time.sleep(max(0, began + tick / PACE - time.monotonic()))
            database.execute(INSERT, [number, number + 1])
            committed[number] = time.time()
            database.commit()
        process.reach(receiver.count, total)
    check_arrivals(receiver, total, total)
    delays = [at - committed[number] for number, at in receiver.arrivals() if number >= first]
    return figures | latency(delays)


def spring_untuned(run: Run, url: str) -> Process:
    return spring_to_rest(run, url, "debezium.poll.interval.ms=500")


benchmark(
    "commit-latency",
    f"Commit to request at {PACE} rows/s",
    size=1000,
    sides={
        OURS: partial(commit_to_request, ours_to_rest),
        SPRING: partial(commit_to_request, spring_to_rest),
        "Spring, default polling": partial(commit_to_request, spring_untuned),
    },
    shares={"Spring, default polling": 0.3},
    targets=[at_most("p99", 100), at_most("p99", 0.5, of=SPRING)],
)
