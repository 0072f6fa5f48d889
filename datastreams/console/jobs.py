"""Replays and discards. They only mark rows, by compare-and-set; each row's owner does the rest."""

from collections import Counter
from datetime import datetime
from typing import Literal

import msgspec
from django.db import OperationalError
from django.db.models import Count, Max, QuerySet
from django.db.models.functions import Now
from psycopg.errors import DeadlockDetected

from datastreams.console.audit import Operator
from datastreams.console.letters import Selection, State
from datastreams.console.words import counted
from datastreams.models import Parked

type Verb = Literal["replay", "discard"]

#: Rows changed in one transaction: few enough that no owner waits long for their locks.
CHUNK = 2000


class Job(msgspec.Struct, kw_only=True):
    """Done a chunk at a time, and can be stored between chunks."""

    verb: Verb
    selection: Selection
    #: Records that are parked or die after the operator has chosen are no part of the choice.
    last_id: int = 0
    last_failure: datetime | None = None
    #: By pipeline: the chosen records, and those that a replay would put out of order.
    in_order: dict[str, int] = {}
    overtaken: dict[str, int] = {}
    #: Set once the operator has agreed to replay the overtaken ones too.
    out_of_order: bool = False
    begun: bool = False
    cursor: int | None = None
    done: int = 0

    @classmethod
    def plan(cls, verb: Verb, selection: Selection) -> Job:
        """Count what would change, and change nothing."""
        job = cls(verb=verb, selection=selection)
        groups = job._eligible().values_list("pipeline", "overtaken")
        for pipeline, overtaken, count, last_id, failure in groups.annotate(
            Count("id"), Max("id"), Max("failed_at")
        ):
            tally = job.overtaken if overtaken and verb == "replay" else job.in_order
            tally[pipeline] = tally.get(pipeline, 0) + count
            job.last_id = max(job.last_id, last_id)
            job.last_failure = max(filter(None, (job.last_failure, failure)), default=None)
        return job

    def _eligible(self) -> QuerySet[Parked]:
        """Dead letters. Only a discard that names them takes held or retrying records."""
        rows = self.selection.rows()
        named = self.verb == "discard" and (self.selection.ids or self.selection.state)
        return rows if named else rows.filter(state=State.DEAD)

    @property
    def counts(self) -> Counter[str]:
        return Counter(self.in_order) + Counter(self.overtaken if self.out_of_order else {})

    def begin(self, by: Operator) -> None:
        """Put the job in the history, once."""
        if self.begun:
            return
        self.begun = True
        chosen = self.selection
        dead = self.verb == "replay" or chosen.state == State.DEAD
        noun = "dead letter" if dead or not (chosen.ids or chosen.state) else "parked record"
        which = ", ".join(map(str, chosen.ids or ())) or chosen.cause
        for pipeline, count in self.counts.items():
            what = f"{self.verb.capitalize()} of {counted(count, noun)}"
            by.did(f"{what} ({which})" if which else what, pipeline)

    def advance(self) -> bool:
        """Do one chunk, and return whether there may be more."""
        rows = self._eligible().filter(id__lte=self.last_id)
        if self.last_failure:
            rows = rows.exclude(state=State.DEAD, failed_at__gt=self.last_failure)
        # A replay goes oldest first, for order. A discard goes newest first, or it would
        # release held records that it is about to discard.
        if self.verb == "replay":
            rows = rows.filter(id__gt=self.cursor or 0).order_by("id")
            rows = rows if self.out_of_order else rows.filter(overtaken=False)
            change = {"state": State.RETRYING, "attempts": 0}
        else:
            rows = rows.filter(id__lt=self.cursor or self.last_id + 1).order_by("-id")
            change = {"state": State.DISCARDED}
        ids = list(rows.values_list("id", flat=True)[:CHUNK])
        try:
            self.done += rows.filter(id__in=ids).update(due_at=Now(), **change)
        except OperationalError as error:
            if not isinstance(error.__cause__, DeadlockDetected):
                raise
            return True  # An owner was changing the same rows, and has now had its turn.
        if ids:
            self.cursor = ids[-1]
        return len(ids) == CHUNK
