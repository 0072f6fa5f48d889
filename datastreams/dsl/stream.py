"""A stream: records that are events, each on its own."""

from collections.abc import Callable
from functools import partial
from typing import Any

from datastreams.dsl import steps
from datastreams.dsl.graph import Deliver, Node, Step, Write
from datastreams.records import Record
from datastreams.sinks.base import BaseSink, BatchSink, DatabaseSink, FunctionSink, Sink
from datastreams.topics import Topic

type Destination[K, V] = (
    Topic[K, V]
    | Sink[K, V]
    | BatchSink[K, V]
    | DatabaseSink[K, V]
    | Callable[[Record[K, V]], object]
)


class Stream[K, V]:
    def __init__(self, add: Callable[[Node], Node], node: Node) -> None:
        self._add = add
        self._node = node

    def _then(self, verb: str, step: Any, function: Any) -> Stream[Any, Any]:
        label = f"{verb}({getattr(function, '__name__', 'function')})"
        node = Step(label, (self._node,), partial(step, label, function))
        return Stream(self._add, self._add(node))

    def map_values[V2](self, function: Callable[[V], V2]) -> Stream[K, V2]:
        return self._then("map_values", steps.map_values, function)

    def map[K2, V2](self, function: Callable[[K, V], tuple[K2, V2]]) -> Stream[K2, V2]:
        return self._then("map", steps.map_pairs, function)

    def filter(self, function: Callable[[V], object]) -> Stream[K, V]:
        return self._then("filter", steps.keep, function)

    def peek(self, function: Callable[[K, V], object]) -> Stream[K, V]:
        return self._then("peek", steps.peek, function)

    def skip_deletes(self) -> Stream[K, V]:
        return Stream(self._add, self._add(Step("skip_deletes", (self._node,), steps.skip_deletes)))

    def to(
        self, where: Destination[K, V], *, name: str = "sink", rate: float | None = None
    ) -> None:
        if isinstance(where, Topic):
            self._add(Write(where.name, (self._node,), where))
        else:
            sink = where if isinstance(where, BaseSink) else FunctionSink(where)
            self._add(Deliver(str(sink), (self._node,), sink, name, rate))
