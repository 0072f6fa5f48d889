"""Pages through a topic's records, and publishes one by hand."""

import heapq
import time
from collections import deque
from collections.abc import Callable, Mapping
from itertools import islice
from typing import NamedTuple

from datastreams.console.audit import Operator
from datastreams.console.catalog import Entry
from datastreams.console.reading import Place, read, reader
from datastreams.errors import Reject
from datastreams.kafka.sending import Outgoing, check_size, send
from datastreams.models import history
from datastreams.records import Raw

PAGE = 25
#: Seconds of reading for one page. A search that needs longer goes on with the next page.
BUDGET = 0.15
#: The same once it goes on in the background, where starting a reader would be most of the work.
SEARCH_BUDGET = 1.5
#: A list keeps no larger value, so that a page of the largest records fits in memory.
PREVIEWED = 64 * 1024
FETCH_BYTES = 256 * 1024


class Found(NamedTuple):
    partition: int
    offset: int
    #: Kafka's, in milliseconds.
    timestamp: int
    key: bytes | None
    #: Empty if `size` is over `PREVIEWED`.
    value: bytes | None
    size: int


class Page(NamedTuple):
    records: list[Found]
    #: The offsets that are left for later pages, by partition.
    rest: dict[int, range]


def _found(raw: Raw) -> Found:
    value = raw.value()
    size = len(value or b"")
    kept = b"" if size > PREVIEWED else value
    return Found(raw.partition(), raw.offset(), raw.timestamp()[1], raw.key(), kept, size)


def _split(stretch: range, size: int, backward: bool) -> tuple[range, range]:
    """Return the `size` offsets to read next, and the rest."""
    return (stretch[-size:], stretch[:-size]) if backward else (stretch[:size], stretch[size:])


def page(
    topic: str,
    stretches: Mapping[int, range],
    *,
    backward: bool,
    key_test: Callable[[bytes], bool] | None,
    budget: float,
) -> Page:
    """Return the newest or oldest records of the stretches. Raises `Unavailable`."""
    deadline = time.monotonic() + budget
    rest = dict(stretches)
    found: dict[int, list[Found]] = {number: [] for number in rest}
    fresh: dict[int, deque[Found]] = {}

    def take(place: Place, raw: Raw) -> None:
        if key_test and not ((key := raw.key()) is not None and key_test(key)):
            return
        if backward or len(fresh[place[1]]) <= PAGE:
            fresh[place[1]].append(_found(raw))

    # Kafka reads only forward, and offsets may be sparse, so read ever wider windows.
    width = PAGE if key_test is None else 40 * PAGE
    with reader(FETCH_BYTES) as consumer:
        while wanted := [n for n in rest if rest[n] and len(found[n]) < PAGE]:
            began = time.monotonic()
            windows = {}
            for number in wanted:
                windows[topic, number], rest[number] = _split(rest[number], width, backward)
                # One more than a page, to mark where the next page starts.
                fresh[number] = deque(maxlen=PAGE + 1)
            read(consumer, windows, take)
            for number in wanted:
                found[number] += reversed(fresh[number]) if backward else fresh[number]
            now = time.monotonic()
            if (room := (deadline - now) / (now - began)) < 1:
                break
            width = int(width * min(room, 16))
    merged = heapq.merge(*found.values(), key=lambda record: record.timestamp, reverse=backward)
    records = list(islice(merged, PAGE))
    for number, each in found.items():
        if left := each[sum(record.partition == number for record in records) :]:
            whole, offset = stretches[number], left[0].offset
            rest[number] = range(whole.start, offset + 1) if backward else range(offset, whole.stop)
    return Page(records, {number: stretch for number, stretch in rest.items() if stretch})


def record(topic: str, partition: int, offset: int) -> Raw | None:
    """Raises `Unavailable`."""
    found: list[Raw] = []
    with reader(1) as consumer:
        stretch = {(topic, partition): range(offset, offset + 1)}
        read(consumer, stretch, lambda _, raw: found.append(raw))
    return found[0] if found else None


def publish(entry: Entry, key: bytes | None, value: bytes | None, by: Operator) -> None:
    """Raises `Reject`, `Unavailable` and `PublishError`."""
    if entry.declared is None:
        raise Reject(f"Only Datastreams itself writes to {entry.name}.")
    check_size(key, value)
    entry.declared.ensure()
    send([Outgoing(entry.name, key, value)])
    by.did("Test delete" if value is None else "Test record", entry.name, history.Topic)
