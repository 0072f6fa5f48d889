"""Ingestion: a topic's formats decode each record, and a parser makes it a `StreamEvent`."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from operator import attrgetter
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

from django.utils import timezone

from datastreams.dsl.edge import typed
from datastreams.dsl.flow import Flow
from datastreams.dsl.graph import Context, Emit
from datastreams.dsl.stream import EventTime, Stream
from datastreams.errors import DefinitionError, Reject
from datastreams.formats.avro.format import BaseAvro
from datastreams.formats.events import EVENT_JSON, StreamEvent, to_plain
from datastreams.topics import Topic


def ingest[K, V](
    flow: Flow,
    topic: Topic[K, V],
    parser: Callable[[V], StreamEvent] | None = None,
    *,
    time: EventTime[V] = None,
) -> Stream[K, StreamEvent]:
    """Read a topic as events, whose `event_time` is also the time for windows and joins.

    With no parser a record's fields are the event's values, and `time` gives the event's time in
    place of the record's timestamp. An event that is read stays as it is.
    """
    if time and (parser or topic.value.holds is StreamEvent):
        raise DefinitionError(f"The events of {topic.name} bring their own time; leave out time=.")
    if parser:
        # Only a pipeline that needs event time asks for it, and so parses twice.
        stream = flow.stream(topic, time=lambda value: parser(value).event_time)
        edge = stream.map_values(parser)._edge
    elif topic.value.holds is StreamEvent:
        edge = flow.stream(topic, time=attrgetter("event_time"))._edge
    else:
        edge = flow.stream(topic, time=time)._edge.then("ingest", partial(_events, topic, time))
    return Stream(replace(edge, values=typed(StreamEvent, EVENT_JSON)))


def _events(topic: Topic[Any, Any], time: EventTime[Any], context: Context, emit: Emit) -> Emit:
    format = topic.value
    named = format.schema.name.rpartition(".")[2] if isinstance(format, BaseAvro) else ""
    salt = UUID(int=uuid5(NAMESPACE_URL, topic.name).int, version=8).int

    def step(key: Any, value: Any) -> None:
        context.step, raw = "ingest", context.raw
        if value is None:
            return emit(key, None)
        values = value if type(value) is dict else to_plain(value)
        if not isinstance(values, dict):
            raise Reject(f"A {type(value).__name__} has no fields, so {topic.name} needs a parser.")
        stamp = max(raw.timestamp()[1], 0)
        at = time(value) if time else datetime.fromtimestamp(stamp / 1000, UTC)
        event = StreamEvent(
            # The same on each attempt and replay, so that a receiver can tell a repeat.
            uuid=UUID(int=salt ^ (stamp << 80 | raw.partition() << 46 | raw.offset())),
            type=named or (topic.name if values is value else type(value).__name__),
            event_time=at if at.tzinfo else timezone.make_aware(at),
            values=values,
        )
        return emit(key, event)

    return step
