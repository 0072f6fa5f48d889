"""Avro quotes become events."""

import datetime as dt
import io
import json
import random
from collections.abc import Callable
from functools import partial

import fastavro
import msgspec

from benchmarks import data, twins
from benchmarks.harness import OURS, Figures, Process, Run, at_least, benchmark, check
from benchmarks.harness.transforms import Outputs, transform
from benchmarks.twins import QUIX
from tests.support.deployment import ROOT

SCHEMA = ROOT / "sourcesink/quotes/quote.avsc"


class Quote(msgspec.Struct, gc=False):
    symbol: str
    mid: float
    bid: float
    ask: float
    volume: int
    volatility: float
    time: int
    date: dt.date


class Event(msgspec.Struct, gc=False):
    uuid: str
    type: str
    values: Quote


def ingest(start: Callable[[Run], Process], run: Run) -> Figures:
    pick = random.Random(1).random
    schema, today = fastavro.parse_schema(json.loads(SCHEMA.read_text())), dt.date(2026, 3, 2)
    quotes, records = [], []
    for n in range(run.size):
        mid = 100 * pick()
        quotes.append(Quote(f"S{n % 500}", mid, mid - 0.1, mid + 0.1, n, pick(), data.NOW, today))
        fastavro.schemaless_writer(value := io.BytesIO(), schema, msgspec.structs.asdict(quotes[n]))
        records.append(((n % 500).to_bytes(4), value.getvalue()))

    def verify(outputs: Outputs) -> None:
        events = data.values(outputs["quote-events"], Event)
        got = sorted((event.values for event in events), key=lambda quote: quote.volume)
        check(got == quotes, "The events' values are wrong.")
        check(len({event.uuid for event in events}) == run.size, "Two events share an id.")

    return transform(
        run, lambda: start(run), {"quotes": records}, ["quote-events"], verify, warm_up=0
    )


def ours(run: Run) -> Process:
    return run.start("run", "--only", "avro", pipelines="benchmarks.pipelines.avro", wait=False)


benchmark(
    "avro",
    "Avro ingestion",
    size=300_000,
    sides={
        OURS: partial(ingest, ours),
        QUIX: partial(ingest, lambda run: twins.quix(run, "avro", SCHEMA)),
    },
    shares={QUIX: 0.5},
    targets=[at_least("rate", 2, of=QUIX)],
)
