"""The console's pages over a large backlog, and what watching costs a busy pipeline."""

import json
import re
import statistics
import threading
import time
from collections.abc import Callable
from functools import partial
from html import unescape

import requests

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
    wait,
)
from datastreams.devstack.daemons import HOST, free_port

PIPELINE, TOPIC = "event-to-file", "flight-source-topic"
RECORDS_PER_PARKED = 50
#: Seconds between the refreshes of an open overview, and between Prometheus's scrapes.
REFRESH, SCRAPE = 3, 15

PARK = """
    WITH owner AS (
        INSERT INTO datastreams_position (
            pipeline, stage, partition, topic, topic_id, epoch, generation, next_offset, unfinished
        )
        VALUES (%(pipeline)s, %(topic)s, 0, %(topic)s, '', 0, 0, 0, '[]') RETURNING id
    )
    INSERT INTO datastreams_parked (
        position_id, sequence, pipeline, topic, topic_id, partition, "offset", timestamp, key, lane,
        value, headers, edits, state, holds, overtaken, attempts, revival, step, cause, error,
        traceback, parked_at, failed_at, announced
    )
    SELECT owner.id, n, %(pipeline)s, %(topic)s, '', 0, n, 0, key, key, %(value)s, '\\x90', 0,
        'dead', true, false, 3, 0, 'map(by_id)', 'ValueError at streams.py:' || n %% 10,
        'ValueError: The flight ' || md5(n::text) || ' has no seats left in any class',
        repeat('  File "streams.py", line 30, in by_id' || chr(10), 25), now(), now(), true
    FROM owner, generate_series(1, %(count)s) n, convert_to(md5(n::text), 'UTF8') key
"""


def serve(run: Run, *args: str, **env: object) -> tuple[Process, requests.Session]:
    """Start the server, and log in to its admin."""
    run.manage("streams", "prepare", env={"ADMIN_USERNAME": "admin", "ADMIN_PASSWORD": "admin"})
    process = run.start("serve", f"--host={HOST}", *args, wait=False, FLIGHTS_DIR=run.dir, **env)
    wait(process.is_listening)
    browser, url = requests.Session(), f"{process.url}/admin/login/?next=/admin/"
    token = browser.get(url).cookies["csrftoken"]
    browser.post(url, {"username": "admin", "password": "admin", "csrfmiddlewaretoken": token})
    return process, browser


def timed(fetch: Callable[[], requests.Response], expected: str, times: int = 5) -> float:
    """Return the median milliseconds."""
    seconds = []
    for _ in range(times):
        began = time.perf_counter()
        response = fetch()
        seconds.append(time.perf_counter() - began)
        check(expected in response.text, f"{response.url} does not show {expected!r}.")
    return statistics.median(seconds) * 1000


def search(browser: requests.Session, url: str) -> Figures:
    """Follow a search for the oldest record's key to its end."""
    first = timed(partial(browser.get, f"{url}?key=oldest"), "Scanned")
    query, found, began = "?key=oldest", 0, time.perf_counter()
    while query:
        page = browser.get(url + query).text
        found += page.count("<code>oldest</code>")
        query = "".join(map(unescape, re.findall(r'rel="next" href="([^"]+)"', page)))
    check(found == 1, f"The search found {found} records.")
    return {"key search, ms": first, "whole search, s": time.perf_counter() - began}


def pages(run: Run) -> Figures:
    topic, parked = run.prefix + TOPIC, run.size // RECORDS_PER_PARKED
    [(_, flight)] = data.flights(1)
    run.load(TOPIC, ((b"%d" % n if n else b"oldest", flight) for n in range(run.size)))
    run.sql(PARK, {"pipeline": PIPELINE, "topic": topic, "value": flight, "count": parked})
    run.sql("VACUUM ANALYZE datastreams_parked")
    run.sql("INSERT INTO datastreams_pause VALUES (%s, '')", [PIPELINE])
    run.sql(
        "INSERT INTO datastreams_sample (name, slot, rate, lag) "
        "SELECT name, extract(epoch FROM now()) / 15 - n, n, n "
        "FROM unnest(%s::text[]) name, generate_series(1, 240) n",
        [
            [
                each["name"]
                for each in json.loads(run.command("status", "--json").stdout)["pipelines"]
            ]
        ],
    )
    process, browser = serve(run, "--only", PIPELINE)
    process.wait_until_ready()
    console = f"{process.url}/admin/datastreams/"
    shown = {
        "overview": ("pipeline/", f"{run.size:,}"),
        "pipeline": (f"pipeline/{PIPELINE}/", f"{run.size:,}"),
        "reset": (f"pipeline/{PIPELINE}/reset/?to=latest", f"{run.size:,} records skipped"),
        "dead letters": ("parked/", f"Replay all {parked:,} dead"),
        "letter search": ("parked/?q=c4ca4238a0b9", "Replay all 1 dead"),
        "letter": ("parked/1/change/", "no seats left"),
        "replay all": ("parked/replay/", f"{parked:,} dead letters"),
        "topics": ("topic/", f"{run.size:,}"),
        "topic": (f"topic/{topic}/", "Older"),
        "topic from a time": (f"topic/{topic}/?time=1h", "oldest"),
    }
    figures = {
        f"{name}, ms": timed(partial(browser.get, console + path), expected)
        for name, (path, expected) in shown.items()
    }
    figures |= search(browser, f"{console}topic/{topic}/")

    def share(fetch: Callable[[], object], interval: float, times: int = 20) -> float:
        before = process.cpu()
        for _ in range(times):
            fetch()
        return (process.cpu() - before) / times / interval * 100

    watching = share(partial(browser.get, f"{console}pipeline/"), REFRESH)
    watching += share(partial(requests.get, f"{process.url}/metrics", auth=run.auth), SCRAPE)

    [job] = re.findall(r'name="job" value="([^"]+)"', browser.get(f"{console}parked/replay/").text)
    form = {"job": job, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    step = partial(browser.post, f"{console}parked/replay/", form)
    figures["replay step, ms"] = timed(step, "Replay", times=3)
    slowest = max(figure for name, figure in figures.items() if name.endswith("ms"))
    process.kill()

    process, browser = serve(
        run, "--only", PIPELINE, KAFKA_BOOTSTRAP_SERVERS=f"{HOST}:{free_port()}"
    )
    without_kafka = max(
        timed(
            partial(browser.get, f"{process.url}/admin/datastreams/{path}"), "not answer", times=1
        )
        for path in ("pipeline/", f"pipeline/{PIPELINE}/", "topic/", f"topic/{topic}/")
    )
    return {
        "slowest page, ms": slowest,
        "with Kafka down, ms": without_kafka,
        "overview and metrics, % of a core": watching,
    } | figures


benchmark(
    "console",
    "Console pages, with 5,000,000 records and 100,000 dead letters",
    size=5_000_000,
    sides={OURS: pages},
    targets=[
        at_most("slowest page, ms", 300),
        at_most("with Kafka down, ms", 2000),
        at_most("overview and metrics, % of a core", 3),
    ],
)


def busy(watched: bool, run: Run) -> Figures:
    receiver = run.receiver()
    run.load("orderproduct-topic", data.order_changes(run.size, 10_000))
    run.sql("INSERT INTO datastreams_pause VALUES ('database-to-rest', '')")
    process, browser = serve(run, "--only", "database-to-rest", REST_ENDPOINT_URL=receiver.url)
    process.wait_until_ready()
    overview = partial(browser.get, f"{process.url}/admin/datastreams/pipeline/")
    scrape = partial(requests.get, f"{process.url}/metrics", auth=run.auth)
    check(overview().ok and scrape().ok, "The console does not answer.")
    done = threading.Event()

    def repeat(fetch: Callable[[], object], interval: float) -> None:
        while not done.wait(interval):
            fetch()

    for watcher in ((overview, REFRESH), (scrape, SCRAPE)) if watched else ():
        threading.Thread(target=repeat, args=watcher, daemon=True).start()
    run.sql("DELETE FROM datastreams_pause")
    try:
        return process.drain(receiver.count, run.size)
    finally:
        done.set()


benchmark(
    "console-cost",
    "Topic to REST, with the overview open and Prometheus scraping",
    size=300_000,
    sides={OURS: partial(busy, True), "unwatched": partial(busy, False)},
    targets=[at_least("rate", 0.97, of="unwatched")],
)
