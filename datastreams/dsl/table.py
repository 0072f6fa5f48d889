"""A table: the latest value of each key. A record is an upsert, or with no value a delete."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, overload

from datastreams.dsl import grouped
from datastreams.dsl import stream as streams
from datastreams.dsl.edge import Edge, label, result_type
from datastreams.dsl.joining import Joining, routed
from datastreams.dsl.steps import aggregates, regrouping, stateless
from datastreams.errors import DefinitionError
from datastreams.topics import Topic


class Table[K, V]:
    def __init__(self, edge: Edge) -> None:
        self._edge = edge

    def map_values[V2](self, function: Callable[[V], V2]) -> Table[K, V2]:
        return Table(self.to_stream().map_values(function)._edge)

    def filter(self, test: Callable[[V], object]) -> Table[K, V]:
        """A row that stops passing is deleted."""
        name = label("filter", test, 1)
        bind = partial(stateless.map_values, name, lambda value: value if test(value) else None)
        return Table(self._edge.then(name, bind))

    def with_types(
        self, *, value: type[V] | None = None, key: type[K] | None = None
    ) -> Table[K, V]:
        """Say what a lambda gave, for a later step that has to write it down."""
        return Table(self.to_stream().with_types(value=value, key=key)._edge)

    def stored(self, name: str) -> Table[K, V]:
        """Keep the rows in a store, for `lookup`. A value that equals the last goes no further."""
        edge, codec = self._edge, self._edge.values.codec(name)
        view = aggregates.value_view(codec.decode)
        spec = edge.builder.store(name, "a table", codec.shape, edge.key, view)
        return Table(edge.then(f"stored({name})", aggregates.latest(name, codec), stores=(spec,)))

    def to_stream(self) -> streams.Stream[K, V]:
        """Each change as a record, deletes included."""
        return streams.Stream(self._edge)

    def to(
        self, where: streams.Destination[K, V], *, name: str = "sink", rate: float | None = None
    ) -> None:
        """As `Stream.to`. A topic that Datastreams creates for a table is compacted."""
        if isinstance(where, Topic):
            where.config.setdefault("cleanup.policy", "compact")
        self.to_stream().to(where, name=name, rate=rate)

    def group_by[G](self, group: Callable[[V], G | None]) -> grouped.GroupedTable[G, V]:
        """A row whose group is None is in none."""

        def deltas(name: str) -> Edge:
            builder, codec = self._edge.builder, self._edge.values.codec(name)
            spec = builder.store(f"{name}.rows", "the rows of each group", codec.shape)
            inbox = builder.gather(name, "repartition", routed(self._edge, group, name))
            return inbox.then("old and new", regrouping.rows(spec.name, codec), stores=(spec,))

        return grouped.GroupedTable(self._edge.rekeyed(result_type(group)), deltas)

    @overload
    def join[V2](self, other: Table[K, V2], *, name: str) -> Table[K, tuple[V, V2]]: ...
    @overload
    def join[F, V2](
        self, other: Table[F, V2], *, on: Callable[[V], F | None], name: str
    ) -> JoinedTable[K, tuple[V, V2], F]: ...
    def join(self, other: Table[Any, Any], *, on: Any = None, name: str) -> Table[K, Any]:
        """Pair each row with the other table's row of the same key, or of the key `on` gives."""
        return self._join(other, on, "inner", name)

    @overload
    def left_join[V2](self, other: Table[K, V2], *, name: str) -> Table[K, tuple[V, V2 | None]]: ...
    @overload
    def left_join[F, V2](
        self, other: Table[F, V2], *, on: Callable[[V], F | None], name: str
    ) -> JoinedTable[K, tuple[V, V2 | None], F]: ...
    def left_join(self, other: Table[Any, Any], *, on: Any = None, name: str) -> Table[K, Any]:
        """As `join`, and a row with no match is paired with None."""
        return self._join(other, on, "left", name)

    def _join(self, other: Table[Any, Any], on: Any, how: str, name: str) -> Table[K, Any]:
        if not isinstance(other, Table):
            raise DefinitionError(f"{name} can join a table only with another table.")
        joining = Joining(self._edge, other._edge, how, name)
        return Table(joining.tables()) if on is None else JoinedTable(joining, on)


class JoinedTable[K, V, F](Table[K, V]):
    """The result of a join by foreign key, keyed as the left table is."""

    def __init__(self, joining: Joining, on: Callable[[Any], Any]) -> None:
        self._joining, self._on = joining, on
        self._deltas = joining.by_foreign_key(on, result_type(on))

    @cached_property
    def _edge(self) -> Edge:  # type: ignore[override]
        """The hop back to the left key is made only if something needs it."""
        return self._joining.back_by_left_key(self._on, self._deltas)

    def group_by_foreign_key(self) -> grouped.GroupedTable[F, V]:
        """As `group_by` that key, but in place: two trips through Kafka fewer."""
        edge = replace(self._deltas, values=self._joining.values)
        return grouped.GroupedTable(edge, lambda _: edge)
