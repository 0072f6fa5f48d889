"""A stream: records that are events, each on its own.

A record with no value is a delete. It passes steps that keep the key without their functions
being called. A step that needs its value makes it a dead letter, unless `skip_deletes` came first.
"""

import builtins
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, overload

from datastreams.dsl import grouped, processor
from datastreams.dsl import table as tables
from datastreams.dsl.edge import Builder, Edge, label, result_type, typed, unknown
from datastreams.dsl.graph import Read, Step
from datastreams.dsl.joining import Joining
from datastreams.dsl.steps import stateless
from datastreams.dsl.windows import milliseconds
from datastreams.errors import DefinitionError, Reject
from datastreams.records import Record
from datastreams.sinks.base import BatchSink, DatabaseSink, Sink
from datastreams.topics import Topic


@dataclass(frozen=True)
class OneOf[K, V]:
    """A topic chosen for each record, from a list, so that each can be made and checked first."""

    topics: Sequence[Topic[K, V]]
    choose: Callable[[V], Topic[K, V]]


type Destination[K, V] = (
    Topic[K, V]
    | OneOf[K, V]
    | Sink[K, V]
    | BatchSink[K, V]
    | DatabaseSink[K, V]
    | Callable[[Record[K, V]], object]
)
type EventTime[V] = Callable[[V], datetime] | None


def read(builder: Builder, topic: Topic[Any, Any], time: EventTime[Any]) -> Edge:
    if not isinstance(topic, Topic):
        raise DefinitionError(f"It can read only a Topic, not {topic!r}.")
    if time:
        label("time", time, 1)
    node = builder.add(Read(topic.name, (), topic, time))
    return Edge(builder, node, topic.key.holds, typed(topic.value.holds, topic.value))


class Stream[K, V]:
    def __init__(self, edge: Edge) -> None:
        self._edge = edge

    def _then(self, verb: str, step: Any, function: Any, arguments: int = 1) -> Edge:
        name = label(verb, function, arguments)
        return self._edge.then(name, partial(step, name, function))

    def filter(self, test: Callable[[V], object]) -> Stream[K, V]:
        return Stream(self._then("filter", stateless.keep, test))

    def filter_not(self, test: Callable[[V], object]) -> Stream[K, V]:
        name = label("filter_not", test, 1)
        return Stream(self._edge.then(name, partial(stateless.keep, name, lambda v: not test(v))))

    def skip_deletes(self) -> Stream[K, V]:
        return Stream(self._edge.then("skip_deletes", stateless.skip_deletes))

    def map_values[V2](self, function: Callable[[V], V2]) -> Stream[K, V2]:
        edge = self._then("map_values", stateless.map_values, function)
        return Stream(edge.giving(result_type(function)))

    def flat_map_values[V2](self, function: Callable[[V], Iterable[V2]]) -> Stream[K, V2]:
        edge = self._then("flat_map_values", stateless.flat_map_values, function)
        return Stream(edge.giving(result_type(function, 0)))

    def map[K2, V2](self, function: Callable[[K, V], tuple[K2, V2]]) -> Stream[K2, V2]:
        edge = self._then("map", stateless.map_pairs, function, 2)
        return Stream(edge.rekeyed(result_type(function, 0)).giving(result_type(function, 1)))

    def flat_map[K2, V2](
        self, function: Callable[[K, V], Iterable[tuple[K2, V2]]]
    ) -> Stream[K2, V2]:
        edge = self._then("flat_map", stateless.flat_map, function, 2)
        return Stream(edge.rekeyed(result_type(function, 0, 0)).giving(result_type(function, 0, 1)))

    def select_key[K2](self, function: Callable[[V], K2]) -> Stream[K2, V]:
        edge = self._then("select_key", stateless.select_key, function)
        return Stream(edge.rekeyed(result_type(function)))

    def with_types(
        self, *, value: type[V] | None = None, key: type[K] | None = None
    ) -> Stream[K, V]:
        """Say what a lambda gave, for a later step that has to write it down."""
        edge = self._edge.giving(value) if value else self._edge
        return Stream(replace(edge, key=key or edge.key))

    def peek(self, function: Callable[[K, V], object]) -> Stream[K, V]:
        """The function may see a record again after a failure or a crash."""
        return Stream(self._then("peek", stateless.peek, function, 2))

    def print(self, title: str = "") -> Stream[K, V]:
        """Write each record to standard output. For debugging: it shows payloads."""

        def show(key: K, value: V) -> None:
            builtins.print(f"{title and f'[{title}] '}{key!r}: {value!r}", flush=True)

        bind = partial(stateless.peek, "print", show)
        return Stream(self._edge.then("print", bind, optional=True))

    def _split(self, name: str, tags: Sequence[object], choose: Any) -> list[Edge]:
        bind = partial(stateless.map_values, name, lambda value: (choose(value), value))
        edge = self._edge.then(name, bind)
        return [
            edge.then(f"case {number}", partial(stateless.pick, tag), optional=True)
            for number, tag in enumerate(tags, 1)
        ]

    def branch(self, *tests: Callable[[V], object]) -> tuple[Stream[K, V], ...]:
        """Return a stream for each test and one for the rest. The first test that passes wins."""
        name = " ".join(label("branch", test, 1) for test in tests)
        tags = [object() for _ in range(len(tests) + 1)]

        def choose(value: V) -> object:
            return next((tags[n] for n, test in enumerate(tests) if test(value)), tags[-1])

        edges = self._split(name, tags, choose)
        return tuple(map(Stream, edges))

    def merge(self, *others: Stream[K, V]) -> Stream[K, V]:
        """Each input keeps its own order; there is none between them."""
        edges = [self._edge, *(other._edge for other in others)]
        node = Step("merge", tuple(edge.node for edge in edges), lambda _, emit: emit)
        values = self._edge.values
        if any(edge.values.holds != values.holds for edge in edges):
            values = unknown("merge")
        store = next((edge.store for edge in edges if edge.store), "")
        builder = self._edge.builder
        return Stream(Edge(builder, builder.add(node), self._edge.key, values, False, store))

    def through(self, topic: Topic[K, V], *, time: EventTime[V] = None) -> Stream[K, V]:
        """Write to a topic and go on from what is in it."""
        self.to(topic)
        return Stream(read(self._edge.builder, topic, time))

    def to(
        self, where: Destination[K, V], *, name: str = "sink", rate: float | None = None
    ) -> None:
        """End in a topic or a sink. `name` tells two sinks apart; `rate` is records a second."""
        if not isinstance(where, Topic | OneOf):
            return self._edge.deliver(where, name, rate)
        if rate is not None:
            raise DefinitionError("Only a sink takes a rate; a topic does not.")
        if isinstance(where, Topic):
            return self._edge.write(where)
        choices = where

        def choose(value: V) -> Topic[K, V]:
            if (topic := choices.choose(value)) not in choices.topics:
                raise Reject(f"{topic!r} is not one of the topics that were listed.")
            return topic

        edges = self._split(label("choose", choices.choose, 1), choices.topics, choose)
        for edge, topic in zip(edges, choices.topics, strict=True):
            edge.write(topic)
        return None

    def to_table(self, *, name: str) -> tables.Table[K, V]:
        """Take each record as its key's latest value, and keep those in the store `name`."""
        return tables.Table[K, V](self._edge.by_key(name, deletes=True)).stored(name)

    def group_by_key(self) -> grouped.GroupedStream[K, V]:
        return grouped.GroupedStream(self._edge)

    def group_by[K2](self, function: Callable[[V], K2]) -> grouped.GroupedStream[K2, V]:
        return self.select_key(function).group_by_key()

    def process(self, kind: type[processor.Processor[K, V]], *, name: str) -> Children:
        return Children(processor.attach(self._edge, kind, name))

    @overload
    def join[V2](self, other: tables.Table[K, V2], *, name: str) -> Stream[K, tuple[V, V2]]: ...
    @overload
    def join[V2](
        self, other: Stream[K, V2], *, within: timedelta, grace: timedelta, name: str
    ) -> Stream[K, tuple[V, V2]]: ...
    def join(self, other: Any, *, within: Any = None, grace: Any = None, name: str) -> Any:
        """Pair each record with its key's row at its time, or with each record near in time."""
        return self._join(other, "inner", within, grace, name)

    @overload
    def left_join[V2](
        self, other: tables.Table[K, V2], *, name: str
    ) -> Stream[K, tuple[V, V2 | None]]: ...
    @overload
    def left_join[V2](
        self, other: Stream[K, V2], *, within: timedelta, grace: timedelta, name: str
    ) -> Stream[K, tuple[V, V2 | None]]: ...
    def left_join(self, other: Any, *, within: Any = None, grace: Any = None, name: str) -> Any:
        """As `join`. A record with no match is paired with None, once its window has closed."""
        return self._join(other, "left", within, grace, name)

    def outer_join[V2](
        self, other: Stream[K, V2], *, within: timedelta, grace: timedelta, name: str
    ) -> Stream[K, tuple[V | None, V2 | None]]:
        """As `left_join`, for the records of both streams."""
        return self._join(other, "outer", within, grace, name)

    def _join(self, other: Any, how: str, within: Any, grace: Any, name: str) -> Stream[K, Any]:
        if isinstance(other, Stream):
            spans = milliseconds("within", within, 0), milliseconds("grace", grace, 0)
            return Stream(Joining(self._edge, other._edge, how, name).streams(*spans))
        if not isinstance(other, tables.Table) or how == "outer" or within is not None:
            raise DefinitionError(f"{name} joins a stream in a window, or a table with none.")
        return Stream(Joining(self._edge, other._edge, how, name).stream_with_table())


class Children:
    """What a processor forwards: `children[MyProcessor.some_child]` is a stream."""

    def __init__(self, edge: Edge) -> None:
        self._edge = edge

    def __getitem__[K, V](self, child: processor.Child[K, V]) -> Stream[K, V]:
        edge = self._edge.then(child.name, partial(stateless.pick, child))
        return Stream(edge.rekeyed(child.key).giving(child.value))
