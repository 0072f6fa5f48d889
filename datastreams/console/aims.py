"""Reads where an operator wants a reset to go."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from datastreams.console import lag
from datastreams.console.extents import TIMEOUT, Extent
from datastreams.console.times import parse_time
from datastreams.errors import Reject
from datastreams.kafka import cluster


class Aim(NamedTuple):
    words: str
    #: Takes a partition and its offsets. Returns where it should go, or None to leave it.
    target: Callable[[lag.Partition, range], int | None]
    #: It moves the whole pipeline, so that its state no longer fits its positions.
    whole: bool = True
    #: It goes back. Inner stages then get the records again from the stages before them.
    back: bool = False


def over_gap(at: lag.Partition, kept: range) -> int | None:
    nearest = min(max(at.position, kept.start), kept.stop)
    return None if nearest == at.position else nearest


def _at_record(topic: str, number: int, offset: int, topics: dict[str, Extent]) -> Aim:
    if topic not in topics or number >= len(topics[topic].partitions):
        raise Reject(f"The pipeline does not read {topic}[{number}].")
    held = topics[topic].partitions[number]
    if not held.start <= offset <= held.stop:
        raise Reject(f"In {topic}[{number}], choose from {held.start} to {held.stop}.")

    def target(at: lag.Partition, kept: range) -> int | None:
        return offset if (at.topic, at.number) == (topic, number) else None

    return Aim(f"{topic}[{number}]@{offset}", target, whole=False)


def _at_time(text: str) -> Aim:
    try:
        moment = parse_time(text)
    except Reject as error:
        raise Reject(f"{error} Or choose earliest, latest, unread, or topic[3]@1042.") from None
    if moment > datetime.now(UTC):
        raise Reject(f"{text} is in the future; to skip all that is unread, choose latest.")

    def target(at: lag.Partition, kept: range) -> int:
        found = cluster.offsets(at.topic, [at.number], int(moment.timestamp() * 1000), TIMEOUT)
        return kept.stop if found[at.number] < 0 else found[at.number]

    return Aim(moment.isoformat(" ", "seconds"), target, back=True)


def aim(text: str, topics: dict[str, Extent]) -> Aim:
    """`topics` are those that the pipeline reads. Raises `Reject`."""
    text = text.strip()
    match text.lower():
        case "unread":
            return Aim("unread", over_gap, whole=False)
        case "latest":
            return Aim("latest", lambda at, kept: kept.stop)
        case "earliest":
            return Aim("earliest", lambda at, kept: kept.start, back=True)
    if record := re.fullmatch(r"(.+)\[(\d{1,9})\]@(\d{1,19})", text):
        return _at_record(record[1], int(record[2]), int(record[3]), topics)
    return _at_time(text)
