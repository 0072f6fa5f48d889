"""Moves a pipeline's positions: first a plan for the operator to read, then the move."""

from datetime import UTC, datetime

import msgspec
from django.db import transaction
from django.db.models import F

from datastreams.console import lag
from datastreams.console.audit import Operator
from datastreams.console.extents import TIMEOUT, extents
from datastreams.console.status import is_entry
from datastreams.console.times import parse_time
from datastreams.console.words import counted
from datastreams.dsl.pipelines import Pipeline
from datastreams.errors import Reject
from datastreams.kafka import cluster
from datastreams.models import Position

PLACES = ("earliest", "latest", "unread")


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


def plan(pipeline: Pipeline, to: str) -> Plan:
    """`to` is one of `PLACES` or a time. Raises `Reject` and `Unavailable`."""
    to = to.strip().lower() if to.strip().lower() in PLACES else to.strip()
    moment = None if to in PLACES else _moment(to)
    found = extents([stage.topic.name for stage in pipeline.stages])
    moves = []
    for stage in pipeline.stages:
        topic = stage.topic.name
        if (extent := found.get(topic)) is None:
            continue
        saved = Position.objects.filter(pipeline=pipeline.name, stage=stage.name)
        read_up_to = {p.partition: p.next_offset for p in saved if p.topic_id == extent.id}
        numbers = range(len(extent.partitions))
        timed = moment and cluster.offsets(topic, numbers, int(moment.timestamp() * 1000), TIMEOUT)
        for at in lag.partitions(topic, extent, list(saved), from_now=pipeline.start == "now"):
            kept = extent.partitions[at.number]
            unread = max(at.position, kept.start)
            if to == "latest":
                target = kept.stop
            elif to == "unread" or not is_entry(pipeline, stage):
                # An inner stage gets the records again from the stage before it.
                if not at.expired and at.position <= kept.stop:
                    continue
                target = min(unread, kept.stop)
            elif timed:
                target = kept.stop if timed[at.number] < 0 else timed[at.number]
            else:
                target = kept.start
            if target != at.position or at.number not in read_up_to:
                again = max(0, min(read_up_to.get(at.number, 0), kept.stop) - target)
                skipped = max(0, min(target - unread, at.lag or 0))
                place = (stage.name, topic, extent.id, at.number, at.position, target)
                moves.append(Move(*place, again, skipped, at.expired))
    return Plan(pipeline.name, moment.isoformat(" ", "seconds") if moment else to, moves)


def _moment(text: str) -> datetime:
    try:
        moment = parse_time(text)
    except Reject as error:
        raise Reject(f"{error} The other choices are {', '.join(PLACES)}.") from None
    if moment > datetime.now(UTC):
        raise Reject(f"{text} is in the future; to skip all that is unread, choose latest.")
    return moment


@transaction.atomic
def apply(plan: Plan, by: Operator) -> None:
    """Move to exactly the offsets that the operator saw. Running stages follow in seconds."""
    for move in plan.moves:
        place = {"topic": move.topic, "topic_id": move.topic_id, "next_offset": move.to}
        Position.objects.update_or_create(
            pipeline=plan.pipeline,
            stage=move.stage,
            partition=move.partition,
            create_defaults={**place, "generation": 1},
            defaults={
                **place,
                "unfinished": [],
                "epoch": F("epoch") + 1,
                "generation": F("generation") + 1,
            },
        )
    by.did(f"Reset to {plan.to}: {plan.summary}", plan.pipeline)
