"""Inputs that nothing was tuned for. Time and memory must grow no faster than the work."""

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
)
from benchmarks.harness.receiver import Receiver
from benchmarks.rest import check_arrivals

READINGS = "benchmarks.pipelines.readings"
USUAL = "100 bytes, 10,000 keys, 6 partitions"
#: What two runs of equal work may differ by.
LEVEL = 0.8


def posting(run: Run, receiver: Receiver) -> Process:
    env = {"REST_ENDPOINT_URL": receiver.url, "MENDED": run.dir / "mended"}
    return run.start("run", "--only", "post", pipelines=READINGS, wait=False, **env)


def park(run: Run, receiver: Receiver, count: int) -> tuple[Process, Figures]:
    """Start the pipeline on `count` records that it refuses, each with a key of its own."""
    refused = ((b"refused-%d" % n, b'{"n":%d,"text":"refused"}' % n) for n in range(count))
    process = posting(run, receiver).wait_until_ready()
    with process.measure(count) as figures:
        run.load("readings", refused)
        process.reach(lambda: parked(run), count, every=0.1)
    return process, figures


def parked(run: Run) -> int:
    return int(run.sql("SELECT count(*) FROM datastreams_parked")[0][0])


def deliver(
    run: Run, keys: int = 10_000, size: int = 100, partitions: int = 6, dead: float = 0
) -> Figures:
    receiver = run.receiver()
    process = park(run, receiver, int(run.size * dead))[0] if dead else None
    run.load("readings", data.readings(run.size, keys, size), partitions)
    figures = (process or posting(run, receiver)).drain(receiver.count, run.size)
    check_arrivals(receiver, run.size, keys)
    sent = dict.fromkeys(value for _, value in data.readings(run.size, keys, size))
    check(all(body in sent for body in receiver.samples()), "A request differs from its record.")
    return figures


SHAPES: dict[str, Callable[[Run], Figures]] = {
    USUAL: deliver,
    "100 kB records": partial(deliver, size=100_000),
    "one key": partial(deliver, keys=1),
    "1 partition": partial(deliver, partitions=1),
    "48 partitions": partial(deliver, partitions=48),
    "10 times the backlog, a key each": lambda run: deliver(run, keys=run.size),
    "half as many parked": partial(deliver, dead=0.5),
}
benchmark(
    "untuned-delivery",
    "Topic to REST, other inputs",
    size=100_000,
    sides=SHAPES,
    shares={"100 kB records": 0.05, "one key": 0.2, "10 times the backlog, a key each": 10},
    targets=[
        at_least("rate", 0.001, of=USUAL, side="100 kB records"),
        *(at_least("rate", LEVEL, of=USUAL, side=side) for side in list(SHAPES)[3:]),
        *(at_most("memory", 384, side=side) for side in ("100 kB records", list(SHAPES)[5])),
    ],
)


def replay(run: Run) -> Figures:
    receiver = run.receiver()
    process, parking = park(run, receiver, run.size)
    (run.dir / "mended").touch()
    with process.measure(run.size) as figures:
        check(run.command("dlt", "replay", "--all").returncode == 0, "The replay was refused.")
        process.reach(receiver.count, run.size)
    check_arrivals(receiver, run.size, run.size)
    process.reach(lambda: run.size - parked(run), run.size, every=0.1)
    return figures | {"parked/s": parking["rate"]}


benchmark("replay", "Park and replay", size=50_000, sides={OURS: replay})


def think(count: int, run: Run) -> Figures:
    kafka.create(run.prefix + "readings")
    processes = [run.start("run", "--only", "think", pipelines=READINGS) for _ in range(count)]
    sharing = """
        SELECT count(*) FROM datastreams_heartbeat
        WHERE jsonb_array_length(detail->'partitions') = %s"""
    processes[0].reach(lambda: run.sql(sharing, [kafka.PARTITIONS // count])[0][0], count, 0.1)
    run.load("readings", data.readings(run.size, 10_000))
    thoughts = {run.prefix + "thoughts": kafka.PARTITIONS}
    rate = processes[0].drain(lambda: kafka.ends(thoughts), run.size, every=0.05)["rate"]
    processes[0].reach(lambda: len(run.read("thoughts")), run.size)
    results = [data.decode(message.value() or b"") for message in run.read("thoughts")]
    got = sorted((result["n"], int(result["text"])) for result in results)
    check(got == [(n, n * 1999 * 1000) for n in range(run.size)], "The results are wrong.")
    return {"rate": rate, "memory": sum(process.memory() for process in processes)}


benchmark(
    "two-processes",
    "Work bound by Python",
    size=100_000,
    sides={"two processes": partial(think, 2), "one process": partial(think, 1)},
    shares={"one process": 0.6},
    targets=[at_least("rate", 1.6, of="one process", side="two processes")],
)
