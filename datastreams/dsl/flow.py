"""What a pipeline's function receives: the place to start streams and tables from."""

from functools import partial
from operator import attrgetter
from typing import Any, overload

from datastreams.dsl.edge import Builder
from datastreams.dsl.steps import stateless
from datastreams.dsl.stream import EventTime, Stream, read
from datastreams.dsl.table import Table
from datastreams.formats.debezium import Change, Debezium
from datastreams.topics import Topic


class Flow:
    """`time` gives a value's event time. Without it that is a change's commit time, or else the
    record's timestamp. A time with no zone is in `TIME_ZONE`.
    """

    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def stream[K, V](self, topic: Topic[K, V], *, time: EventTime[V] = None) -> Stream[K, V]:
        return Stream(read(self._builder, topic, time))

    @overload
    def table[K, R](
        self, topic: Topic[K, Change[R]], *, time: EventTime[Change[R]] = None
    ) -> Table[K, R]: ...
    @overload
    def table[K, V](self, topic: Topic[K, V], *, time: EventTime[V] = None) -> Table[K, V]: ...
    def table(self, topic: Topic[Any, Any], *, time: EventTime[Any] = None) -> Table[Any, Any]:
        """The latest value of each key. From a capture, that is the row."""
        edge = read(self._builder, topic, time)
        if isinstance(topic.value, Debezium):
            bind = partial(stateless.map_values, "rows", attrgetter("after"))
            edge = edge.then("rows", bind).giving(topic.value.row)
        return Table(edge)
