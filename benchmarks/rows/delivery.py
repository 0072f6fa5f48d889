"""From a topic to a REST endpoint and to a table."""

from collections.abc import Callable
from functools import partial

from benchmarks import data, twins
from benchmarks.harness import OURS, Figures, Process, Run, at_least, benchmark, check
from benchmarks.rest import QUANTITY, check_arrivals, ours_to_rest, spring_to_rest
from benchmarks.twins import QUIX, SPRING

KEYS = 10_000
SLOW = 0.02
SAMPLE = 500


def wide_to_rest(run: Run, url: str) -> Process:
    module = "benchmarks.pipelines.wide"
    return run.start("run", "--only", "wide", pipelines=module, REST_ENDPOINT_URL=url)


def to_rest(start: Callable[[Run, str], Process], delay: float, run: Run) -> Figures:
    receiver = run.receiver(delay, QUANTITY)
    process = start(run, receiver.url)
    run.load("orderproduct-topic", data.order_changes(run.size, KEYS))
    figures = process.drain(receiver.count, run.size)
    check_arrivals(receiver, run.size, KEYS)
    for body in receiver.samples():
        change = data.decode(body)["payload"]
        whole = change["after"]["product_name"], change["source"]["table"], change["op"]
        check(whole == ("Garden Chair", "order_product", "u"), f"A request was {body!r}.")
    return figures | {"receiver µs/record": receiver.cpu()}


benchmark(
    "rest-slow",
    "Topic to REST, 20 ms endpoint",
    size=20_000,
    sides={
        OURS: partial(to_rest, ours_to_rest, SLOW),
        "256 threads": partial(to_rest, wide_to_rest, SLOW),
        SPRING: partial(to_rest, spring_to_rest, SLOW),
    },
    shares={"256 threads": 3, SPRING: 0.15},
    targets=[
        at_least("rate", 0.85 * 64 / SLOW),
        at_least("rate", 9, of=SPRING),
        at_least("rate", 20, of=SPRING, side="256 threads"),
    ],
)
benchmark(
    "rest-instant",
    "Topic to REST, instant endpoint",
    size=200_000,
    sides={OURS: partial(to_rest, ours_to_rest, 0), SPRING: partial(to_rest, spring_to_rest, 0)},
    shares={SPRING: 3},
    targets=[at_least("rate", 2, of=SPRING)],
)


def to_table(start: Callable[[Run], Process], run: Run) -> Figures:
    # Counting every row would cost more than writing it, so progress is read from a sample.
    sampled = f"population % {SAMPLE} = 0"
    run.sql(f"CREATE INDEX ON country (population) WHERE {sampled}")
    run.load("country-topic", data.countries(run.size))
    with run.connect(options="-c enable_seqscan=off") as database:

        def count(where: str) -> int:
            return int(
                database.execute(f"SELECT count(*) FROM country WHERE {where}").fetchone()[0]
            )

        process = start(run)
        figures = process.drain(lambda: SAMPLE * count(sampled), run.size)
        right = "(name, capital, currency) = ('Spain', 'Madrid', 'EUR')"
        right += " AND right(id::text, 12) = lpad(to_hex(population), 12, '0')"
        process.reach(lambda: count(right), run.size)
        check(count("true") == run.size, "The table has rows that were never sent.")
    return figures


benchmark(
    "table",
    "Topic to table",
    size=500_000,
    sides={
        OURS: partial(to_table, lambda run: run.start("run", "--only", "soap-to-db", wait=False)),
        SPRING: partial(to_table, lambda run: twins.spring(run, "soap-to-db")),
        QUIX: partial(to_table, lambda run: twins.quix(run, "table", run.size // 20)),
    },
    shares={SPRING: 2, QUIX: 0.6},
    targets=[at_least("rate", 2, of=SPRING), at_least("rate", 2, of=QUIX)],
)
