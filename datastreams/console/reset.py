"""Moves a pipeline's positions: first a plan for the operator to read, then the move."""

from collections.abc import Iterator

import msgspec
from django.db import transaction
from django.db.models import F

from datastreams import registry
from datastreams.console import aims, lag
from datastreams.console.audit import Operator
from datastreams.console.extents import Extent, extents
from datastreams.console.letters import Selection
from datastreams.console.status import is_entry
from datastreams.console.words import counted
from datastreams.dsl.internal import InternalTopic
from datastreams.dsl.pipelines import Pipeline
from datastreams.dsl.plan import Stage
from datastreams.errors import Reject
from datastreams.models import Position
from datastreams.runtime import clearing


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


class Plan(msgspec.Struct):
    pipeline: str
    to: str
    moves: list[Move] = []
    #: If not, it only skips, and leaves alone a partition that has got there by itself.
    rewinds: bool = False
    #: Whether state is cleared, and how many parked records go with it.
    clears: bool = False
    dropped: int = 0
    #: Stages that feed state from a topic which the pipeline is about to fill again. They skip
    #: what is in it once the pipeline has stopped, or the new state would count that twice.
    refilled: list[str] = []

    @property
    def summary(self) -> str:
        outcomes = {
            "read again": sum(move.again for move in self.moves),
            "skipped": sum(move.skipped for move in self.moves),
            "given up as expired": sum(move.expired for move in self.moves),
        }
        told = [f"{counted(count, 'record')} {what}" for what, count in outcomes.items() if count]
        told += ["all state cleared"] * self.clears
        return ", ".join(told) or "no record read again or skipped"

    @property
    def consequences(self) -> str:
        told = ["What is read again is delivered again."] * any(m.again for m in self.moves)
        if self.clears:
            told.append("The pipeline pauses meanwhile. Its state will hold only what it reads")
            told.append("afterwards; what it has already written to other topics stays there.")
        if self.dropped:
            told.append(
                f"This drops {counted(self.dropped, 'parked record')} along with the state."
            )
        return " ".join(told if self.dropped else [*told, "Parked records stay parked."])


def _moves(pipeline: Pipeline, stage: Stage, extent: Extent, aim: aims.Aim) -> Iterator[Move]:
    saved = list(Position.objects.filter(pipeline=pipeline.name, stage=stage.name))
    known = {each.partition: each for each in saved if each.topic_id == extent.id}
    for at in lag.partitions(stage.topic.name, extent, saved, from_now=pipeline.start == "now"):
        kept, was = extent.partitions[at.number], known.get(at.number)
        if (target := aim.target(at, kept)) is None:
            continue
        upto, unfinished = (was.next_offset, was.unfinished) if was else (at.position, [])
        again = len(range(target, min(upto, kept.stop))) - sum(o >= target for o in unfinished)
        skipped = len(range(max(upto, kept.start), target))
        skipped += sum(kept.start <= offset < target for offset in unfinished)
        place = (stage.name, at.topic, extent.id, at.number, at.position, target)
        yield Move(*place, again, skipped, at.expired)


def plan(pipeline: Pipeline, to: str) -> Plan:
    """Change nothing. Raises `Reject` and `Unavailable`."""
    topics = extents([stage.topic.name for stage in pipeline.stages])
    aim = aims.aim(to, topics)
    made = Plan(pipeline.name, aim.words, clears=aim.whole and clearing.has_state(pipeline))
    if made.clears and aim.back and (incomplete := clearing.incomplete_inputs(pipeline)):
        raise Reject(
            f"The state cannot be rebuilt: {', '.join(incomplete)} no longer has its oldest "
            "records. To start with empty state, reset to latest and send the records again."
        )
    for stage in pipeline.stages:
        cleared = made.clears and isinstance(stage.topic, InternalTopic)
        if made.clears and (cleared or not stage.delivery):
            parked = Selection(pipeline=pipeline.name).rows().filter(position__stage=stage.name)
            made.dropped += parked.count()
        if cleared or (extent := topics.get(stage.topic.name)) is None:
            continue
        inner = not is_entry(pipeline, stage)
        if inner and made.clears and not stage.delivery:
            made.refilled.append(stage.name)
        else:
            own = aim._replace(target=aims.over_gap) if inner and aim.back else aim
            made.moves += _moves(pipeline, stage, extent, own)
    made.rewinds = aim.back or made.clears or any(move.to < move.now for move in made.moves)
    return made


def _move(plan: Plan, move: Move) -> None:
    which = {"pipeline": plan.pipeline, "stage": move.stage, "partition": move.partition}
    saved = Position.objects.select_for_update().filter(**which, topic_id=move.topic_id).first()
    if saved and not plan.rewinds and lag.oldest(saved) >= move.to:
        return
    place = {"topic": move.topic, "topic_id": move.topic_id, "next_offset": move.to}
    fence = {"epoch": F("epoch") + 1, "generation": F("generation") + 1}
    Position.objects.update_or_create(
        **which,
        create_defaults=place | {"generation": 1},
        defaults=place | fence | {"unfinished": []},
    )


def apply(plan: Plan, by: Operator) -> None:
    """Move to exactly the offsets that the operator saw. Raises `Unavailable`.

    Running stages follow in seconds. To clear state, it waits for them to stop.
    """
    pipeline = registry.find_pipeline(plan.pipeline)
    with clearing.cleared(pipeline) if plan.clears else transaction.atomic():
        refilled = [stage for stage in pipeline.stages if stage.name in plan.refilled]
        topics, moves = extents([stage.topic.name for stage in refilled]), list(plan.moves)
        for stage in refilled:
            moves += _moves(pipeline, stage, topics[stage.topic.name], aims.aim("latest", topics))
        for move in moves:
            _move(plan, move)
        by.did(f"Reset to {plan.to}: {plan.summary}", plan.pipeline)
