"""What a developer waits for: `publish()`, the commands and the test driver."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks import data
from benchmarks.harness import OURS, Figures, Run, benchmark, check, latency


def publish_all(count: int, threads: int) -> Figures:
    from benchmarks.pipelines.readings import Reading, readings

    def publish(number: int) -> float:
        began = time.perf_counter()
        readings.publish(str(number), Reading(number, "a reading"))
        return time.perf_counter() - began

    publish(0)
    with ThreadPoolExecutor(threads) as pool:
        began, cpu = time.perf_counter(), time.process_time()
        seconds = list(pool.map(publish, range(1, count + 1)))
    rate, used = count / (time.perf_counter() - began), time.process_time() - cpu
    return {"rate": rate, "cpu": used / count * 1e6, **latency(seconds)}


def publishing(threads: int, run: Run) -> Figures:
    figures: Figures = run.call(publish_all, run.size, threads)
    numbers = sorted(data.decode(message.value() or b"")["n"] for message in run.read("readings"))
    check(numbers == list(range(run.size + 1)), "The topic does not have each record once.")
    return figures


benchmark(
    "publish",
    "`publish()`, acknowledged",
    size=2000,
    sides={"1 thread": partial(publishing, 1), "32 threads": partial(publishing, 32)},
    shares={"32 threads": 10},
)


def commands(run: Run) -> Figures:
    def seconds(command: str) -> float:
        began = time.perf_counter()
        check(run.command(*command.split()).returncode == 0, f"`{command}` failed.")
        return time.perf_counter() - began

    return {
        f"`{command}`, s": statistics.median(seconds(command) for _ in range(run.size))
        for command in ("--help", "status", "dlt list", "describe payments")
    }


benchmark("commands", "A command, from start to end", size=1, sides={OURS: commands})
