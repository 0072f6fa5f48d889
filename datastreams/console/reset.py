"""Moves a pipeline's positions: first a plan for the operator to read, then the move."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

import msgspec
from django.db import transaction
from django.db.models import F

from datastreams.console import lag
from datastreams.console.audit import Operator
from datastreams.console.extents import TIMEOUT, Extent, extents
from datastreams.console.status import is_entry
from datastreams.console.times import parse_time
from datastreams.console.words import counted
from datastreams.dsl.pipelines import Pipeline
from datastreams.errors import Reject
from datastreams.kafka import cluster
from datastreams.models import Position

PLACES = ("earliest", "latest", "unread")

#: Takes a partition, its offsets, and whether its stage reads from outside the pipeline.
#: Returns where it should go, or None to leave it.
type Aim = Callable[[lag.Partition, range, bool], int | None]


class Move(msgspec.Struct, frozen=True):
    stage: str
    topic: str
    topic_id: str
    partition: int
    now: int
    to: int
    #: Offsets that will be read again, that will never be read, and that expired unread.
    again: int
    skipped: int
    expired: int


class Plan(msgspec.Struct, frozen=True):
    pipeline: str
    to: str
    moves: list[Move]

    @property
    def summary(self) -> str:
        outcomes = {
            "read again": sum(move.again for move in self.moves),
            "skipped": sum(move.skipped for move in self.moves),
            "given up as expired": sum(move.expired for move in self.moves),
        }
        told = [f"{counted(count, 'record')} {what}" for what, count in outcomes.items() if count]
        return ", ".join(told) or "no record read again or skipped"

    @property
    def consequences(self) -> str:
        again = any(move.again for move in self.moves)
        return "What is read again is delivered again. " * again + "Parked records stay parked."


def _over_gap(at: lag.Partition, kept: range, entry: bool = False) -> int | None:
    nearest = min(max(at.position, kept.start), kept.stop)
    return None if nearest == at.position else nearest


def _aim(to: str, topics: dict[str, Extent]) -> tuple[str, Aim]:
    """Going back leaves inner stages alone: they get the records again from those before them."""
    match to.lower():
        case "unread":
            return "unread", _over_gap
        case "latest":
            return "latest", lambda at, kept, entry: kept.stop
        case "earliest":
            return "earliest", lambda at, kept, entry: kept.start if entry else _over_gap(at, kept)
    if record := re.fullmatch(r"(.+)\[(\d{1,9})\]@(\d{1,19})", to):
        topic, number, offset = record[1], int(record[2]), int(record[3])
        if topic not in topics or number >= len(topics[topic].partitions):
            raise Reject(f"The pipeline does not read {topic}[{number}].")
        held = topics[topic].partitions[number]
        if not held.start <= offset <= held.stop:
            raise Reject(f"In {topic}[{number}], choose from {held.start} to {held.stop}.")
        return (
            to,
            lambda at, kept, entry: offset if (at.topic, at.number) == (topic, number) else None,
        )
    try:
        moment = parse_time(to)
    except Reject as error:
        raise Reject(f"{error} Or choose {', '.join(PLACES)}, or topic[3]@1042.") from None
    if moment > datetime.now(UTC):
        raise Reject(f"{to} is in the future; to skip all that is unread, choose latest.")

    def at_moment(at: lag.Partition, kept: range, entry: bool) -> int | None:
        if not entry:
            return _over_gap(at, kept)
        found = cluster.offsets(at.topic, [at.number], int(moment.timestamp() * 1000), TIMEOUT)
        return kept.stop if found[at.number] < 0 else found[at.number]

    return moment.isoformat(" ", "seconds"), at_moment


def plan(pipeline: Pipeline, to: str) -> Plan:
    """`to` is one of `PLACES`, a time or a record. Raises `Reject` and `Unavailable`."""
    topics = extents([stage.topic.name for stage in pipeline.stages])
    to, aim = _aim(to.strip(), topics)
    moves = []
    for stage in pipeline.stages:
        topic = stage.topic.name
        if (extent := topics.get(topic)) is None:
            continue
        saved = list(Position.objects.filter(pipeline=pipeline.name, stage=stage.name))
        known = {each.partition: each for each in saved if each.topic_id == extent.id}
        for at in lag.partitions(topic, extent, saved, from_now=pipeline.start == "now"):
            kept, was = extent.partitions[at.number], known.get(at.number)
            target = aim(at, kept, is_entry(pipeline, stage))
            if target is None or (was and target == at.position):
                continue
            upto, unfinished = (was.next_offset, was.unfinished) if was else (at.position, [])
            again = len(range(target, min(upto, kept.stop))) - sum(o >= target for o in unfinished)
            skipped = len(range(max(upto, kept.start), target))
            skipped += sum(kept.start <= offset < target for offset in unfinished)
            place = (stage.name, topic, extent.id, at.number, at.position, target)
            moves.append(Move(*place, again, skipped, at.expired))
    return Plan(pipeline.name, to, moves)


@transaction.atomic
def apply(plan: Plan, by: Operator) -> None:
    """Move to exactly the offsets that the operator saw. Running stages follow in seconds."""
    for move in plan.moves:
        place = {"topic": move.topic, "topic_id": move.topic_id, "next_offset": move.to}
        fence = {"epoch": F("epoch") + 1, "generation": F("generation") + 1}
        Position.objects.update_or_create(
            pipeline=plan.pipeline,
            stage=move.stage,
            partition=move.partition,
            create_defaults=place | {"generation": 1},
            defaults=place | fence | {"unfinished": []},
        )
    by.did(f"Reset to {plan.to}: {plan.summary}", plan.pipeline)
