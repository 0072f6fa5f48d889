"""SOAP calls from 32 clients, each of which sends its next call when it has its answer."""

import io
import sys
import time
from collections.abc import Callable
from functools import partial

import pycurl

from benchmarks import data, twins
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
    wait,
)
from benchmarks.harness.measuring import WARM_UP
from benchmarks.twins import SPRING
from datastreams.web import gunicorn_config
from sourcesink.countries.traffic import CALL

CLIENTS = 32
CONTRACT_FIRST = "Datastreams, contract first"
BARE, BARE_WITH_KAFKA = "bare spyne, no Kafka", "bare spyne and a producer"


def call(
    run: Run, app: Process, more: Callable[[int], bool], clients: int = CLIENTS
) -> list[float]:
    """Call while `more(calls so far)` is true, and return the seconds that each call took."""
    multi, answers, seconds = pycurl.CurlMulti(), dict[pycurl.Curl, io.BytesIO](), list[float]()
    idle = [pycurl.Curl() for _ in range(clients)]
    for client in idle:
        client.setopt(pycurl.URL, f"{app.url}/ws")
        client.setopt(pycurl.PROXY, "")
        client.setopt(pycurl.TIMEOUT, 60)
        client.setopt(pycurl.USERPWD, ":".join(run.auth))
        client.setopt(
            pycurl.HTTPHEADER, ["Content-Type: text/xml; charset=utf-8", 'SOAPAction: ""']
        )
        client.setopt(pycurl.POSTFIELDS, CALL.format("Spain"))
    while True:
        while idle and more(len(seconds) + len(answers)):
            client = idle.pop()
            client.setopt(pycurl.WRITEDATA, answers.setdefault(client, io.BytesIO()))
            multi.add_handle(client)
        if not answers:
            return seconds
        multi.perform()
        _, answered, failed = multi.info_read()
        check(not failed, f"A call failed: {failed}")
        for client in answered:
            check(b">Madrid<" in answers.pop(client).getvalue(), "An answer is wrong.")
            seconds.append(client.getinfo(pycurl.TOTAL_TIME))
            multi.remove_handle(client)
            idle.append(client)
        if not answered:
            multi.select(0.1)


def measure(run: Run, app: Process, *, records: bool = True) -> Figures:
    early = len(call(run, app, lambda calls: calls < run.size * WARM_UP))
    with app.measure(run.size - early) as figures:
        seconds = call(run, app, lambda calls: calls < run.size - early)
    if records:
        keys = [message.key() for message in run.read("country-topic")]
        check(len(keys) == len(set(keys)) == run.size, f"{len(keys)} records for {run.size} calls.")
    return figures | latency(seconds)


def ours(run: Run) -> Figures:
    return measure(run, run.start("serve", "--only", "soap-to-db"))


def contract_first(run: Run) -> Figures:
    app = run.start("serve", "--only", "soap-to-db", pipelines="benchmarks.pipelines.soap")
    return measure(run, app)


def bare(run: Run, *, records: bool) -> Figures:
    kafka.create(topic := f"{run.prefix}country-topic")
    gunicorn = [sys.executable, "-m", "gunicorn", "--bind=127.0.0.1:{port}", "--no-control-socket"]
    same = [f"--threads={gunicorn_config.threads}", f"--keep-alive={gunicorn_config.keepalive}"]
    app = run.spawn(
        [*gunicorn, *same, "benchmarks.twins.bare_spyne:application"],
        TOPIC=topic if records else "",
    )
    wait(app.is_listening)
    return measure(run, app, records=records)


def spring(run: Run) -> Figures:
    return measure(run, twins.spring(run, "soap-to-db"))


def beside_payments(run: Run) -> Figures:
    """One client calls for as long as `payments` works through a backlog."""
    app = run.start("serve", "--only", "soap-to-db,payments")
    call(run, app, lambda calls: calls < 20)
    gate = kafka.producer({"transactional.id": run.prefix})
    gate.init_transactions()
    gate.begin_transaction()
    kafka.send(gate, f"{run.prefix}transaction", data.purchases(run.size))
    gate.commit_transaction()

    def progress() -> int:
        return kafka.ends({f"{run.prefix}patterns": kafka.PARTITIONS})

    app.reach(progress, 1)
    deadline = time.monotonic() + 300
    seconds = call(run, app, lambda _: progress() < run.size and time.monotonic() < deadline, 1)
    check(progress() >= run.size, "Payments did not get through its backlog.")
    check(len(seconds) > 1, "Payments was done before the calls began: raise --scale.")
    return latency(seconds) | {"calls": len(seconds)}


benchmark(
    "soap",
    "SOAP call to acknowledged record, 32 clients",
    size=8000,
    sides={
        OURS: ours,
        CONTRACT_FIRST: contract_first,
        BARE_WITH_KAFKA: partial(bare, records=True),
        BARE: partial(bare, records=False),
        SPRING: spring,
    },
    targets=[
        at_least("rate", 0.7, of=BARE_WITH_KAFKA),
        at_least("rate", 0.7, of=BARE),
        at_least("rate", 1, of=OURS, side=CONTRACT_FIRST),
    ],
    shares={SPRING: 4},
)
benchmark(
    "soap-beside-payments",
    "SOAP calls while payments runs at full speed",
    size=300_000,
    sides={OURS: beside_payments},
    targets=[at_most("p99", 100)],
)
