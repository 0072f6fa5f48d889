"""Avro quotes become events, and one-minute bars for each symbol."""

import math
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from datastreams import Flow, Topic, Tumbling, Windowed, ingest, pipeline
from datastreams.formats import EVENT_JSON, INT32, Avro, StreamEvent

MINUTES = Tumbling(timedelta(minutes=1), grace=timedelta(seconds=10))


class Prices(msgspec.Struct, frozen=True):
    """Of one quote or of many. `first` and `last` are the times of `open` and `close`."""

    first: datetime
    last: datetime
    open: float
    high: float
    low: float
    close: float
    volume: int


class Bar(msgspec.Struct, frozen=True):
    symbol: str
    start: datetime
    end: datetime
    open: float
    high: float
    low: float
    close: float
    volume: int


quotes = Topic("quotes", key=INT32, value=Avro(Path(__file__).with_name("quote.avsc")))
quote_events = Topic("quote-events", key=INT32, value=EVENT_JSON)
quote_bars = Topic("quote-bars", key=str, value=Bar)


def quoted_at(quote: dict[str, Any]) -> datetime:
    return datetime.fromtimestamp(quote["time"] / 1000, UTC)


def has_price(event: StreamEvent) -> bool:
    return math.isfinite(event.values["mid"])


def by_symbol(key: int, event: StreamEvent) -> tuple[str, Prices]:
    at, mid = event.event_time, event.values["mid"]
    return event.values["symbol"], Prices(at, at, mid, mid, mid, mid, event.values["volume"])


def combine(old: Prices, new: Prices) -> Prices:
    """Quotes come from many partitions, so time, not arrival, says which opens and closes."""
    opening = new if new.first < old.first else old
    closing = new if new.last >= old.last else old
    high, low, volume = max(old.high, new.high), min(old.low, new.low), old.volume + new.volume
    return Prices(opening.first, closing.last, opening.open, high, low, closing.close, volume)


def as_bar(minute: Windowed[str], p: Prices) -> tuple[str, Bar]:
    symbol = minute.key
    return symbol, Bar(symbol, minute.start, minute.end, p.open, p.high, p.low, p.close, p.volume)


# One quote does not depend on another, so a bad one need not hold up its key.
@pipeline("quotes", hold_key=False)
def ingest_quotes(flow: Flow) -> None:
    events = ingest(flow, quotes, time=quoted_at).skip_deletes()
    events.to(quote_events)
    minutes = events.filter(has_price).map(by_symbol).group_by_key().window(MINUTES, final=True)
    minutes.reduce(combine, name="bars").to_stream().map(as_bar).to(quote_bars)
