"""Finds and edits parked records."""

import contextlib

import msgspec
from django.db import transaction
from django.db.models import BinaryField, F, Func, IntegerField, Q, QuerySet, Value
from django.db.models.lookups import GreaterThan

from datastreams.console import payloads
from datastreams.console.audit import Operator
from datastreams.console.catalog import Entry, catalog
from datastreams.errors import Reject, Unavailable
from datastreams.kafka.sending import check_size
from datastreams.models import Parked
from datastreams.records import Headers

State = Parked.State
#: What a list leaves in the database.
BULKY = ("value", "edited_value", "headers", "traceback")


class Selection(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Which parked records are meant. What is left out selects all."""

    ids: list[int] | None = None
    pipeline: str = ""
    state: str = ""
    step: str | None = None
    cause: str | None = None
    #: A key, or any part of a key or an error.
    search: str = ""

    def rows(self) -> QuerySet[Parked]:
        given = {
            "id__in": self.ids,
            "pipeline": self.pipeline or None,
            "state": self.state or None,
            "step": self.step,
            "cause": self.cause,
        }
        rows = Parked.objects.exclude(state=State.DISCARDED)
        rows = rows.filter(**{name: value for name, value in given.items() if value is not None})
        return rows.filter(_mentions(self.search)) if self.search else rows


def _mentions(text: str) -> Q:
    needle = Value(text.encode(), BinaryField())
    place = Func(
        needle, F("key"), function="position", arg_joiner=" in ", output_field=IntegerField()
    )
    found = Q(GreaterThan(place, 0)) | Q(error__icontains=text)
    for entry in catalog().values():
        with contextlib.suppress(Reject, Unavailable):
            if entry.readers and (key := payloads.from_text(entry.key, text)) != text.encode():
                found |= Q(topic=entry.name, key=key)
    return found


def topic_of(letter: Parked) -> Entry:
    """A topic that is no longer declared has plain bytes."""
    return catalog().get(letter.topic) or Entry(letter.topic)


def current_value(letter: Parked) -> bytes | None:
    value = letter.edited_value if letter.edits else letter.value
    return None if value is None else bytes(value)


def headers_of(letter: Parked) -> Headers:
    return msgspec.msgpack.decode(letter.headers, type=list[tuple[str, bytes | None]])


def lane_of(letter: Parked) -> QuerySet[Parked]:
    """Return the parked records of the letter's key, itself among them, in their order."""
    rows = Selection().rows().defer(*BULKY).order_by("sequence")
    if letter.lane is None:
        return rows.filter(id=letter.id)
    return rows.filter(position=letter.position_id, lane=letter.lane)


def edit(letter: Parked, text: str, by: Operator) -> None:
    """Keep the original, and set the value that a replay will use. Raises `Reject`."""
    value = payloads.from_text(topic_of(letter).value, text)
    check_size(bytes(letter.key or b""), value)
    unchanged = Parked.objects.filter(id=letter.id, state=State.DEAD, edits=letter.edits)
    with transaction.atomic():
        if not unchanged.update(edited_value=value, edits=letter.edits + 1):
            raise Reject("It is not a dead letter now, or someone else has edited it meanwhile.")
        by.did(f"Edit of dead letter {letter.id} ({letter})", letter.pipeline)
