"""From a topic to files, to a search index and to a partner with a quota."""

import atexit
import contextlib
import functools
import sys
from collections.abc import Callable
from functools import partial

import requests

from benchmarks import data
from benchmarks.harness import OURS, Figures, Process, Run, at_least, at_most, benchmark, check
from tests.support.opensearch import opensearch

PIPELINES = "benchmarks.pipelines.connectors"
BARE, BARE_POOL = "bare loop", "bare loop, 16 threads"
SAMPLE = 100


def bare(run: Run, job: str, *args: object) -> Process:
    topic = f"{run.prefix}flight-topic"
    return run.spawn([sys.executable, "-m", "benchmarks.twins.bare", job, topic, *args])


def ours_to_files(run: Run) -> Process:
    return run.start("run", "--only", "event-to-file", wait=False, FLIGHTS_DIR=run.dir)


def to_files(start: Callable[[Run], Process], run: Run) -> Figures:
    run.load("flight-topic", data.flights(run.size))
    wanted = {f"Flight-{key.decode()}": value for key, value, *_ in data.flights(run.size) if key}
    # Listing the folder would hold up the writers, so progress is read from a sample.
    missing = [run.dir / name for name in list(wanted)[SAMPLE - 1 :: SAMPLE]]

    def progress() -> int:
        missing[:] = [file for file in missing if not file.exists()]
        return run.size - SAMPLE * len(missing)

    process = start(run)
    figures = process.drain(progress, run.size, every=0.1)
    process.reach(lambda: len(list(run.dir.glob("Flight-*"))), run.size)
    check({file.name: file.read_bytes() for file in run.dir.iterdir()} == wanted, "Wrong files.")
    return figures


benchmark(
    "files",
    "Topic to files",
    size=30_000,
    sides={
        OURS: partial(to_files, ours_to_files),
        BARE: partial(to_files, lambda run: bare(run, "files", run.dir, 1)),
        BARE_POOL: partial(to_files, lambda run: bare(run, "files", run.dir, 16)),
    },
    shares={BARE: 0.3},
    targets=[at_least("rate", 0.8, of=BARE), at_least("rate", 0.8, of=BARE_POOL)],
)


@functools.cache
def search_server() -> str:
    """Return a server that all runs share, warmed up so that the first is not the slowest."""
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    url: str = stack.enter_context(opensearch(("-Xms1g", "-Xmx1g", "-XX:+UseParallelGC")))
    body = b"".join(b'{"index":{"_id":"%b"}}\n%b\n' % flight[:2] for flight in data.flights(1000))
    for _ in range(80):
        bulk = f"{url}/warm-up/_bulk?filter_path=errors"
        requests.post(bulk, body, headers={"Content-Type": "application/x-ndjson"})
    requests.delete(f"{url}/warm-up")
    return url


def ours_to_index(run: Run, url: str) -> Process:
    return run.start("run", "--only", "index", wait=False, pipelines=PIPELINES, SEARCH_URL=url)


def to_index(start: Callable[[Run, str], Process], run: Run) -> Figures:
    index = f"{search_server()}/{run.prefix}flight-topic"
    requests.put(index).raise_for_status()
    run.load("flight-topic", data.flights(run.size))

    def progress() -> int:
        indexing = requests.get(f"{index}/_stats/indexing").json()["_all"]["primaries"]
        return int(indexing.get("indexing", {}).get("index_total", 0))

    figures = start(run, search_server()).drain(progress, run.size, every=0.1)
    requests.post(f"{index}/_refresh")
    asked = {"size": 0, "aggs": {"length": {"stats": {"field": "length"}}}}
    found = requests.post(f"{index}/_search", json=asked).json()["aggregations"]["length"]
    check((found["count"], found["sum"]) == (run.size, sum(range(run.size))), "Wrong documents.")
    requests.delete(index)
    return figures


benchmark(
    "search",
    "Topic to OpenSearch",
    size=100_000,
    sides={
        OURS: partial(to_index, ours_to_index),
        BARE: partial(to_index, lambda run, url: bare(run, "search", url)),
    },
    targets=[at_least("rate", 0.8, of=BARE)],
)


def limited(run: Run) -> Figures:
    receiver = run.receiver(0.02, rb'"length":(\d+)')
    run.load("flight-topic", data.flights(run.size))
    app = run.start("run", "--only", "limited", pipelines=PIPELINES, REST_ENDPOINT_URL=receiver.url)
    app.reach(receiver.count, run.size, every=0.2)
    numbers, times = zip(*receiver.arrivals(), strict=True)
    check(sorted(numbers) == list(range(run.size)), "Not every record arrived once.")
    return {
        "rate": (run.size - 1) / (times[-1] - times[0]),
        "busiest second, calls": max(sum(at <= each < at + 1 for each in times) for at in times),
    }


benchmark(
    "rate",
    "A sink with rate=50",
    size=400,
    sides={OURS: limited},
    targets=[at_least("rate", 47.5), at_most("rate", 52.5)],
)
