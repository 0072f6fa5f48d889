"""A running sum for each key: as the state grows, on untuned inputs, and after losing its disk."""

import shutil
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
from benchmarks.rows.untuned import LEVEL, READINGS, USUAL

KEYS, UPDATES = 5_000_000, 1_000_000
SMALL, LARGE = "50,000 keys", "5,000,000 keys"


def summing(run: Run) -> Process:
    kafka.create(f"{run.prefix}sums")  # not compacted, so that every sum can be checked
    return run.start("run", "--only", "sums", pipelines=READINGS, wait=False)


def progress(run: Run) -> int:
    """Each reading makes one sum. The few transaction markers count too."""
    return kafka.ends({f"{run.prefix}sums": kafka.PARTITIONS}, "READ_COMMITTED")


def check_sums(run: Run, process: Process, count: int, keys: int) -> None:
    topic, sums = f"{run.prefix}sums", list[tuple[int, int]]()

    def read() -> int:
        """Read until the sums that the markers stood in for have come."""
        nonlocal sums
        sums = [(int((m.key() or b"")[9:]), int(m.value() or b"")) for m in kafka.read(topic)]
        return len(sums)

    process.reach(read, count, every=0.5)
    totals, seen = [0] * keys, [0] * keys
    for key, total in sums:
        totals[key] += key + seen[key] * keys
        seen[key] += 1
        if total != totals[key]:
            check(False, f"The key {key} has the sum {total}, not {totals[key]}.")
    check(len(sums) == count, f"{len(sums):,} sums came of {count:,} readings.")


def sums(run: Run, keys: int = 10_000, size: int = 100, partitions: int = 6) -> Figures:
    run.load("readings", data.readings(run.size, keys, size), partitions)
    process = summing(run)
    figures = process.drain(partial(progress, run), run.size, every=0.05)
    check_sums(run, process, run.size, keys)
    return figures


def in_full_state(run: Run, keys: int) -> Figures:
    """Fill the store, then time updates that are spread all over it."""
    count = keys + UPDATES * run.size // KEYS
    run.load("readings", data.readings(count, keys, size=24))
    process = summing(run)
    process.warm_up = keys / count
    figures = process.drain(partial(progress, run), count, every=0.05)
    check_sums(run, process, count, keys)
    return figures


benchmark(
    "large-state",
    "Large state",
    size=KEYS,
    sides={
        LARGE: lambda run: in_full_state(run, run.size),
        SMALL: lambda run: in_full_state(run, max(1, run.size // 100)),
    },
    targets=[at_most("memory", 384, side=LARGE), at_least("rate", 0.5, of=SMALL, side=LARGE)],
)

SHAPES: dict[str, Callable[[Run], Figures]] = {
    USUAL: sums,
    "100 kB records": partial(sums, size=100_000),
    "one key": partial(sums, keys=1),
    "1 partition": partial(sums, partitions=1),
    "48 partitions": partial(sums, partitions=48),
    "10 times the backlog": sums,
    "10 times the state": partial(sums, keys=100_000),
}
benchmark(
    "untuned-state",
    "Running sums, other inputs",
    size=500_000,
    sides=SHAPES,
    shares={"100 kB records": 0.01, "10 times the backlog": 10},
    targets=[
        at_least("rate", 0.001, of=USUAL, side="100 kB records"),
        *(at_least("rate", LEVEL, of=USUAL, side=side) for side in list(SHAPES)[2:]),
        *(at_most("memory", 384, side=side) for side in ("100 kB records", "10 times the backlog")),
    ],
)


def restore(run: Run) -> Figures:
    """The time runs from the start of a process with no disk to its first sum on each partition."""
    run.load("readings", data.readings(run.size, run.size))
    first = summing(run)
    check_sums(run, first, run.size, run.size)
    first.stop()
    shutil.rmtree(run.env["DATASTREAMS_STATE_DIR"])
    before, more = progress(run), min(1000, run.size)
    run.load("readings", list(data.readings(run.size + more, run.size))[run.size :])
    second = summing(run)
    with second.measure(run.size) as figures:
        second.reach(partial(progress, run), before + more, every=0.05)
    check_sums(run, second, run.size + more, run.size)
    return figures


benchmark("restore", "Restore from the changelog", size=1_000_000, sides={OURS: restore})
