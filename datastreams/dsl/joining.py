"""Lays out the topics and stores of each kind of join."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from datastreams.dsl.edge import Edge, label, pairs
from datastreams.dsl.graph import Bind
from datastreams.dsl.steps import joins, regrouping
from datastreams.dsl.steps.aggregates import value_view
from datastreams.dsl.steps.joins import LEFT, RIGHT, Join
from datastreams.errors import DefinitionError

KEEPS = {"inner": (), "left": (LEFT,), "outer": (LEFT, RIGHT)}


class Joining:
    def __init__(self, left: Edge, right: Edge, how: str, name: str) -> None:
        if left.builder is not right.builder:
            raise DefinitionError(f"Both inputs of {name} must come from this pipeline's flow.")
        self._left, self._right, self._how, self._name = left, right, how, name
        self._builder = left.builder
        codecs = left.values.codec(name), right.values.codec(name)
        self._join = Join(name, left.key, *codecs, KEEPS[how])
        self.values = pairs(left.values, right.values)

    def _same_keys(self, left: Any) -> None:
        right = self._right.key
        known = all(isinstance(each, type) and each is not Any for each in (left, right))
        if known and not (issubclass(left, right) or issubclass(right, left)):
            raise DefinitionError(
                f"{self._name} joins {left.__name__} keys with {right.__name__} keys, "
                "which never match."
            )

    def _gather(self, *, left_is_table: bool, right_is_table: bool) -> Edge:
        self._same_keys(self._left.key)
        sides = ((self._left, LEFT, left_is_table), (self._right, RIGHT, right_is_table))
        senders = [
            edge.framed(
                self._name,
                side,
                deletes=is_table,
                keyless=side in self._join.keeps and not is_table,
            )
            for edge, side, is_table in sides
        ]
        return self._builder.gather(self._name, "repartition", *senders)

    def _step(
        self, inbox: Edge, name: str, bind: Bind, layout: str, view: Any = None, **more: Any
    ) -> Edge:
        key = more.pop("key", self._left.key)
        spec = self._builder.store(name, f"{self._how} {layout}", self._join.shape, key, view)
        edge = inbox.then(f"{self._how} join({name})", bind, stores=(spec,), **more)
        return replace(edge, key=key, values=self.values)

    def tables(self) -> Edge:
        inbox = self._gather(left_is_table=True, right_is_table=True)
        view = value_view(self._join.result_of)
        return self._step(inbox, self._name, joins.tables(self._join), "join of tables", view)

    def stream_with_table(self) -> Edge:
        name, inbox = self._name, self._gather(left_is_table=False, right_is_table=True)
        waiting = self._builder.store(f"{name}.waiting", "a merge by time", self._join.shape)
        bind = joins.by_time(waiting.name)
        merged = inbox.then("merge by time", bind, stores=(waiting,), holds_back=0)
        return self._step(
            self._builder.gather(name, "merged", merged),
            name,
            joins.stream_with_table(self._join),
            "join with a table",
            value_view(self._join.right.decode),
        )

    def streams(self, within: int, grace: int) -> Edge:
        return self._step(
            self._gather(left_is_table=False, right_is_table=False),
            self._name,
            joins.streams(self._join, within, grace),
            f"join within {within} ms with {grace} ms of grace",
            holds_back=(within + grace + 1) * bool(self._join.keeps),
        )

    def by_foreign_key(self, on: Callable[[Any], Any], foreign: Any) -> Edge:
        """Return the deltas of each foreign key's joined rows."""
        self._same_keys(foreign)
        name = self._name
        sides = routed(self._left, on, name), self._right.framed(name, RIGHT, deletes=True)
        return self._step(
            self._builder.gather(name, "repartition", *sides),
            name,
            regrouping.joined_rows(self._join),
            "join by foreign key",
            value_view(self._join.right.decode),
            key=self._right.key,
        )

    def back_by_left_key(self, on: Callable[[Any], Any], deltas: Edge) -> Edge:
        name, join = f"{self._name}.results", self._join
        expected = self._left.then(
            f"expect {name}", regrouping.expect(label("on", on, 1), on, join)
        )
        answered = deltas.then(f"send to {name}", regrouping.answer(join))
        return self._step(
            self._builder.gather(name, "repartition", expected, answered),
            name,
            regrouping.answers(name, join),
            "join by foreign key, by left key",
            value_view(join.result_of),
        )


def routed(table: Edge, group_of: Callable[[Any], Any], name: str) -> Edge:
    """Return frames that move each row of a table to its group."""
    spec = table.builder.store(f"{name}.keys", "the group of each row", {})
    step = label("group", group_of, 1)
    bind = regrouping.route(spec.name, step, group_of, table.values.codec(name))
    return table.then(step, bind, stores=(spec,))
