"""What a deployment costs before it is busy: memory, idle CPU and the time to start."""

import time
import urllib.request
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from benchmarks import data, twins
from benchmarks.harness import OURS, Figures, Process, Run, at_most, benchmark, check
from benchmarks.rest import INSERT, QUANTITY, check_arrivals, spring_to_rest, streaming
from benchmarks.twins import SPRING

IDLE, START = "idle % of a core", "seconds"
SETTLE_SECONDS, IDLE_SECONDS = 3, 8
GET_COUNTRY = b"""<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>
<getCountryRequest xmlns="http://www.baeldung.com/springsoap/gen"><name>Spain</name>
</getCountryRequest></Body></Envelope>"""


def ours(only: Sequence[str], run: Run, url: str) -> list[Process]:
    env: dict[str, Any] = {
        "REST_ENDPOINT_URL": url,
        "SOAP_ENDPOINT_URL": "http://127.0.0.1:{port}/ws/orders",
        "FLIGHTS_DIR": run.dir,
    }
    return [streaming(run, run.start("serve", *only, OPEN_PATHS="/ws", **env))]


def spring(run: Run, url: str) -> list[Process]:
    files = twins.spring(run, "event-to-file", jvm=twins.SMALL_JVM, FLIGHTS_DIR=run.dir)
    soap = twins.spring(run, "soap-to-db", jvm=twins.SMALL_JVM)
    return [soap, files, spring_to_rest(run, url, jvm=twins.SMALL_JVM)]


def three_streams(start: Callable[[Run, str], list[Process]], run: Run) -> Figures:
    """Send `run.size` records down each stream, then leave it alone."""
    receiver = run.receiver(0, QUANTITY)
    processes = start(run, receiver.url)
    run.sql(INSERT, [0, run.size])
    run.load("flight-source-topic", data.flights(run.size))
    call = urllib.request.Request(
        f"{processes[0].url}/ws", GET_COUNTRY, {"Content-Type": "text/xml"}
    )
    for _ in range(run.size):
        with urllib.request.urlopen(call, timeout=30) as reply:
            check(b"Madrid" in reply.read(), "The SOAP reply is wrong.")
    processes[0].reach(lambda: run.sql("SELECT count(*) FROM country")[0][0], run.size)
    processes[0].reach(lambda: len(list(run.dir.glob("Flight-*"))), run.size)
    processes[0].reach(receiver.count, run.size)
    check_arrivals(receiver, run.size, run.size)

    time.sleep(SETTLE_SECONDS)
    before = sum(process.cpu() for process in processes)
    time.sleep(IDLE_SECONDS)
    used = sum(process.cpu() for process in processes) - before
    return {"memory": sum(one.memory() for one in processes), IDLE: used / IDLE_SECONDS * 100}


THREE = ("--only", "database-to-rest,soap-to-db,event-to-file")
benchmark(
    "three-streams",
    "The three streams, in use and idle",
    size=500,
    sides={
        OURS: partial(three_streams, partial(ours, THREE)),
        SPRING: partial(three_streams, spring),
    },
    targets=[at_most("memory", 384), at_most("memory", 0.25, of=SPRING), at_most(IDLE, 3)],
)
benchmark(
    "nine-pipelines",
    "All nine pipelines, idle",
    size=100,
    sides={OURS: partial(three_streams, partial(ours, ()))},
    targets=[at_most("memory", 512), at_most(IDLE, 5)],
)


def ours_starting(run: Run, url: str) -> Callable[[], Process]:
    only = ("--only", "database-to-rest")
    return partial(run.start, "serve", *only, wait=False, REST_ENDPOINT_URL=url)


def spring_starting(cached: bool, run: Run, url: str) -> Callable[[], Process]:
    twins.build("spring")
    jvm = [*twins.FAST_JVM]
    if cached:
        cache = twins.HERE / "spring/target/database-to-rest.aot"
        if not cache.exists():
            record = [*jvm, f"-XX:AOTCacheOutput={cache}", "-Dspring.context.exit=onRefresh"]
            training = twins.spring(
                run, "database-to-rest", "capture=false", jvm=record, REST_ENDPOINT_URL=url
            )
            check(training.popen.wait() == 0, "Java could not make its AOT cache.")
        jvm += [f"-XX:AOTCache={cache}", "-XX:AOTMode=on"]
    return partial(twins.spring, run, "database-to-rest", jvm=jvm, REST_ENDPOINT_URL=url)


def first_delivery(prepare: Callable[[Run, str], Callable[[], Process]], run: Run) -> Figures:
    receiver = run.receiver(0, QUANTITY)
    start = prepare(run, receiver.url)
    run.load("orderproduct-topic", data.order_changes(run.size, run.size))
    began = time.time()
    start().reach(receiver.count, run.size)
    check_arrivals(receiver, run.size, run.size)
    return {START: receiver.arrivals()[0][1] - began}


benchmark(
    "start",
    "Start to first delivered record",
    size=100,
    sides={
        OURS: partial(first_delivery, ours_starting),
        SPRING: partial(first_delivery, partial(spring_starting, False)),
        "Spring, AOT cache": partial(first_delivery, partial(spring_starting, True)),
    },
    targets=[at_most(START, 0.5, of=SPRING), at_most(START, 0.5, of="Spring, AOT cache")],
)
