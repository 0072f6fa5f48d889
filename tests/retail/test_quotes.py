"""The `quotes` example."""

import json
import math
import struct
from datetime import UTC, date, datetime, timedelta

from datastreams.testing import Driver
from sourcesink.quotes import traffic
from sourcesink.quotes.streams import Bar, ingest_quotes, quote_bars, quote_events, quotes
from tests.support import kafka
from tests.support.waiting import eventually

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
MINUTE = timedelta(minutes=1)


def varint(number):
    groups = [2 * number >> shift & 127 for shift in range(0, (2 * number).bit_length() or 1, 7)]
    return bytes([group | 128 for group in groups[:-1]] + groups[-1:])


def quote(symbol, second, mid, volume=10):
    """Written with no Avro library, as other producers have it."""
    return b"".join([
        *(varint(len(symbol)), symbol.encode(), struct.pack("<3d", mid, 1.0, 2.0), varint(volume)),
        *(struct.pack("<d", 0.25), varint(round((NOON.timestamp() + second) * 1000))),
        varint((NOON.date() - date(1970, 1, 1)).days),
    ])  # fmt: skip


def test_bars_go_by_the_quotes_own_time():
    sent = [("FERN", 20, 5), ("FERN", 0, 3), ("MOSS", 30, 100), ("FERN", 59.999, 4)]
    sent += [("FERN", 60, 50), ("FERN", 40, 9), ("FERN", 41, 1), ("FERN", 42, math.nan)]
    with Driver(ingest_quotes) as driver:
        for number, fields in enumerate(sent):
            driver.send_bytes(quotes, number.to_bytes(4), quote(*fields))
        assert (len(driver.read(quote_events)), driver.read(quote_bars)) == (8, [])
        driver.advance_stream_time(NOON + 3 * MINUTE)
        assert sorted(driver.read(quote_bars), key=lambda pair: (pair[0], pair[1].start)) == [
            ("FERN", Bar("FERN", NOON, NOON + MINUTE, 3, 9, 1, 4, 50)),
            ("FERN", Bar("FERN", NOON + MINUTE, NOON + 2 * MINUTE, 50, 50, 50, 50, 10)),
            ("MOSS", Bar("MOSS", NOON, NOON + MINUTE, 100, 100, 100, 100, 10)),
        ]
        assert driver.parked == []


def test_the_traffic_fits_the_topic(monkeypatch):
    with Driver(ingest_quotes) as driver:
        monkeypatch.setattr(quotes, "publish", lambda *record: driver.send(quotes, *record))
        traffic.step("")
        assert {event.values["symbol"] for _, event in driver.read(quote_events)} == {*traffic.MIDS}


def test_deployed_it_parks_broken_avro_and_goes_on(deploy):
    deployment, key, good = deploy(), (7).to_bytes(4), quote("FERN", 1.5, 42.5)
    broken = [good[:-1], good + b"\0", varint(3 * 2**30) + good[1:]]
    values = [*broken, good, quote("FERN", 90, 43)]
    kafka.produce(f"{deployment.prefix}quotes", [(key, value) for value in values])
    deployment.start("run", "--only", "quotes")

    [bar] = eventually(lambda: kafka.read(f"{deployment.prefix}quote-bars"))
    assert (bar.key(), json.loads(bar.value())) == (
        b"FERN",
        {"symbol": "FERN", "start": "2026-03-01T12:00:00Z", "end": "2026-03-01T12:01:00Z"}
        | {"open": 42.5, "high": 42.5, "low": 42.5, "close": 42.5, "volume": 10},
    )
    first, _ = kafka.read(f"{deployment.prefix}quote-events")
    event = json.loads(first.value())
    assert (first.key(), event["type"]) == (key, "Quote")
    assert event["event_time"] == "2026-03-01T12:00:01.500000Z"
    assert event["values"] == {
        "symbol": "FERN",
        "mid": 42.5,
        "bid": 1.0,
        "ask": 2.0,
        "volume": 10,
        "volatility": 0.25,
        "time": 1772366401500,
        "date": "2026-03-01",
    }
    parked = deployment.sql('SELECT state, value FROM datastreams_parked ORDER BY "offset"')
    assert parked == [("dead", value) for value in broken]
