"""Records grouped by key, waiting to be counted, reduced or aggregated."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from datastreams.dsl import table as tables
from datastreams.dsl.edge import Edge, Values, label, typed
from datastreams.dsl.graph import Bind
from datastreams.dsl.steps import aggregates, windows
from datastreams.dsl.steps.aggregates import Fold
from datastreams.dsl.windows import Hopping, Session, Tumbling, milliseconds
from datastreams.errors import DefinitionError
from datastreams.state.keys import Windowed


class _Grouped[K, V](ABC):
    """`K` is the key of the results."""

    def __init__(self, edge: Edge) -> None:
        self._edge = edge

    @abstractmethod
    def _apply(self, name: str, fold: Fold) -> Edge: ...

    def _fold(self, name: str, verb: str, values: Values, *functions: Any) -> tables.Table[K, Any]:
        fold = Fold(f"{verb}({name})", values.codec(name), *functions)
        return tables.Table(replace(self._apply(name, fold), values=values))

    def _count(self, name: str, other: Any) -> tables.Table[K, int]:
        return self._fold(name, "count", typed(int), lambda _: 1, lambda n, _: n + 1, other)

    def _reduce(self, name: str, add: Any, other: Any) -> tables.Table[K, V]:
        label("reduce", add, 2), label("reduce", other, 2)
        return self._fold(name, "reduce", self._edge.values, lambda value: value, add, other)

    def _aggregate[A](self, name: str, holds: type[A], add: Any, other: Any) -> tables.Table[K, A]:
        label("aggregate", add, 2), label("aggregate", other, 2)
        try:
            holds()
        except TypeError:
            raise DefinitionError(
                f"{name} starts each result as {holds.__name__}(), so give every field a default."
            ) from None
        return self._fold(name, "aggregate", typed(holds), lambda v: add(holds(), v), add, other)

    def _then(
        self, edge: Edge, name: str, fold: Fold, bind: Bind, layout: str, view: Any, **more: Any
    ) -> Edge:
        spec = edge.builder.store(name, layout, fold.codec.shape, edge.key, view)
        return edge.then(fold.label, bind, stores=(spec,), **more)


class _Adding[K, V](_Grouped[K, V]):
    def count(self, *, name: str) -> tables.Table[K, int]:
        return self._count(name, operator.add)

    def reduce(self, add: Callable[[V, V], V], *, name: str) -> tables.Table[K, V]:
        return self._reduce(name, add, add)


class _Folding[K, V](_Adding[K, V]):
    def aggregate[A](
        self, holds: type[A], *, add: Callable[[A, V], A], name: str
    ) -> tables.Table[K, A]:
        """Each result starts as `holds()`, and `add` returns the next."""
        return self._aggregate(name, holds, add, add)


class GroupedStream[K, V](_Folding[K, V]):
    def _apply(self, name: str, fold: Fold) -> Edge:
        bind, view = aggregates.of_stream(name, fold), aggregates.value_view(fold.codec.decode)
        edge = self._edge.by_key(name, deletes=False)
        return self._then(edge, name, fold, bind, "an aggregate of a stream", view)

    def window(self, window: Tumbling | Hopping, *, final: bool = False) -> WindowedStream[K, V]:
        """Every update comes out, or with `final` only each window's last, when it closes."""
        return WindowedStream(self._edge, window, final)

    def sessions(self, window: Session, *, final: bool = False) -> SessionStream[K, V]:
        """Unless `final`, a session that grows or merges is deleted and given anew."""
        return SessionStream(self._edge, window, final)


class WindowedStream[K, V](_Folding[Windowed[K], V]):
    def __init__(self, edge: Edge, window: Tumbling | Hopping, final: bool) -> None:
        super().__init__(edge)
        self._size = milliseconds("size", window.size)
        self._hop = milliseconds("every", window.every)
        self._grace, self._final = milliseconds("grace", window.grace, 0), final

    def _apply(self, name: str, fold: Fold) -> Edge:
        edge, final = self._edge.by_key(name, deletes=False, timed=True), self._final
        bind = windows.hopping(name, fold, edge.key, self._size, self._hop, self._grace, final)
        layout = f"{'final ' * final}windows of {self._size} ms every {self._hop} ms"
        layout += f" with {self._grace} ms of grace"
        held = (self._grace + 1) * final
        edge = self._then(edge, name, fold, bind, layout, windows.view(fold), holds_back=held)
        return replace(edge, key=Windowed[edge.key])  # type: ignore[name-defined]


class SessionStream[K, V](_Adding[Windowed[K], V]):
    def __init__(self, edge: Edge, window: Session, final: bool) -> None:
        super().__init__(edge)
        self._gap = milliseconds("gap", window.gap)
        self._grace, self._final = milliseconds("grace", window.grace, 0), final

    def aggregate[A](
        self, holds: type[A], *, add: Callable[[A, V], A], merge: Callable[[A, A], A], name: str
    ) -> tables.Table[Windowed[K], A]:
        """`merge` joins the results of two sessions that an event has bridged."""
        return self._aggregate(name, holds, add, merge)

    def _apply(self, name: str, fold: Fold) -> Edge:
        edge, final = self._edge.by_key(name, deletes=False, timed=True), self._final
        bind = windows.sessions(name, fold, edge.key, self._gap, self._grace, final)
        layout = f"{'final ' * final}sessions with a gap of {self._gap} ms"
        layout += f" and {self._grace} ms of grace"
        held = (self._gap + self._grace + 2) * final
        edge = self._then(edge, name, fold, bind, layout, windows.view(fold), holds_back=held)
        return replace(edge, key=Windowed[edge.key])  # type: ignore[name-defined]


class GroupedTable[K, V](_Grouped[K, V]):
    """A changed row is subtracted and added again. A group that loses its last row is deleted."""

    def __init__(self, edge: Edge, deltas: Callable[[str], Edge]) -> None:
        super().__init__(edge)
        self._deltas = deltas

    def count(self, *, name: str) -> tables.Table[K, int]:
        return self._count(name, lambda count, _: count - 1)

    def reduce(
        self, *, add: Callable[[V, V], V], subtract: Callable[[V, V], V], name: str
    ) -> tables.Table[K, V]:
        return self._reduce(name, add, subtract)

    def aggregate[A](
        self, holds: type[A], *, add: Callable[[A, V], A], subtract: Callable[[A, V], A], name: str
    ) -> tables.Table[K, A]:
        """Each result starts as `holds()`; `add` and `subtract` return the next."""
        return self._aggregate(name, holds, add, subtract)

    def _apply(self, name: str, fold: Fold) -> Edge:
        edge = replace(self._deltas(name), key=self._edge.key)
        view = aggregates.value_view(aggregates.uncounted(fold.codec.decode))
        bind = aggregates.of_table(name, fold, edge.key)
        return self._then(edge, name, fold, bind, "an aggregate of a table", view)
