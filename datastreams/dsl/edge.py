"""What streams and tables are made of: a place in the graph, and what is known of its records."""

import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import msgspec

from datastreams.conf import conf
from datastreams.dsl.graph import Bind, Deliver, Node, Read, Step, StoreSpec, Write
from datastreams.dsl.internal import InternalTopic, Kind
from datastreams.dsl.steps import framing
from datastreams.errors import DefinitionError
from datastreams.formats.basic import type_name
from datastreams.sinks.base import BaseSink, FunctionSink
from datastreams.state import codecs
from datastreams.topics import Topic, check_name


class Builder:
    """Collects one pipeline's nodes."""

    def __init__(self, pipeline: str) -> None:
        self.pipeline = pipeline
        self.nodes: list[Node] = []
        self._names: set[str] = set()

    def add[N: Node](self, node: N) -> N:
        self.nodes.append(node)
        return node

    def _claim(self, name: str, kind: str) -> str:
        if (full := f"{check_name('store', name)}.{kind}") in self._names:
            raise DefinitionError(f"Two steps are named {name}; each needs a name of its own.")
        self._names.add(full)
        return full

    def store(
        self, name: str, layout: str, shape: codecs.Shape, key: Any = Any, view: Any = None
    ) -> StoreSpec:
        changelog = f"{conf().prefix}{self.pipeline}.{self._claim(name, 'changelog')}"
        return StoreSpec(name, changelog, layout, shape, key, view)

    def gather(self, name: str, kind: Kind, *senders: Edge) -> Edge:
        """Send frames through a new internal topic, which brings each key to one partition."""
        self._claim(name, kind)
        topic = InternalTopic(self.pipeline, name, kind)
        self.add(Write(topic.name, tuple(edge.node for edge in senders), topic, headers=False))
        return Edge(self, self.add(Read(topic.name, (), topic)), Any, unknown(name), store=name)


@dataclass(frozen=True)
class Values:
    holds: Any
    #: Takes the name of the store that needs it. Raises `DefinitionError`.
    codec: Callable[[str], codecs.Codec]


def unknown(step: str) -> Values:
    def refuse(store: str) -> codecs.Codec:
        raise DefinitionError(
            f"{store} must write down the values that {step} gives, and cannot tell their type: "
            "annotate the function's result, or add .with_types(value=...)."
        )

    return Values(Any, refuse)


def typed(holds: Any, format: Any = None) -> Values:
    def codec(store: str) -> codecs.Codec:
        try:
            return codecs.for_type(holds, format)
        except TypeError as error:
            raise DefinitionError(f"{store} cannot write its values down: {error}.") from None

    return Values(holds, codec)


def pairs(left: Values, right: Values) -> Values:
    return Values(tuple, lambda store: codecs.pair(left.codec(store), right.codec(store)))


def label(verb: str, function: Any, arguments: int) -> str:
    """Name a step after its function, having checked that the function can be called so."""
    name = f"{verb}({getattr(function, '__name__', type(function).__name__)})"
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise DefinitionError(f"{name} needs a plain function, not an async one or a value.")
    try:
        inspect.signature(function).bind(*range(arguments))
    except TypeError:
        count = "one argument" if arguments == 1 else f"{arguments} arguments"
        raise DefinitionError(f"The function of {name} must take {count}.") from None
    except ValueError:
        pass  # a built-in that has no signature
    return name


def result_type(function: Any, *path: int) -> Any:
    """Return the annotated result, or the type argument that `path` leads to in it, or None."""
    try:
        is_class = isinstance(function, type)
        found = function if is_class else typing.get_type_hints(function).get("return")
        for index in path:
            found = typing.get_args(found)[index]
    except NameError, TypeError, IndexError:
        return None
    return None if found is Any else found


@dataclass(frozen=True)
class Edge:
    builder: Builder
    node: Node
    key: Any
    values: Values
    #: All records of a key are in one partition of this stage.
    keyed: bool = True
    #: The nearest store before this, if there is one.
    store: str = ""

    def then(self, name: str, bind: Bind, **options: Any) -> Edge:
        node = self.builder.add(Step(name, (self.node,), bind, **options))
        return replace(self, node=node, store=node.stores[0].name if node.stores else self.store)

    def giving(self, holds: Any) -> Edge:
        return replace(self, values=typed(holds) if holds else unknown(self.node.label))

    def rekeyed(self, holds: Any) -> Edge:
        return replace(self, key=holds or Any, keyed=False)

    def framed(self, store: str, side: str = "", *, deletes: bool, keyless: bool = False) -> Edge:
        """Encode records for `Builder.gather`."""
        name, encode = f"send to {store}", self.values.codec(store).encode
        return self.then(name, framing.frame(name, encode, side, deletes, keyless))

    def regrouped(self, store: str, kind: Kind, *, deletes: bool, keyless: bool = False) -> Edge:
        """The same records, by way of an internal topic."""
        sender = self.framed(store, deletes=deletes, keyless=keyless)
        unframe = framing.unframe(self.key, self.values.codec(store).decode)
        inbox = self.builder.gather(store, kind, sender).then("receive", unframe)
        return replace(inbox, key=self.key, values=self.values)

    def by_key(self, store: str, *, deletes: bool, timed: bool = False) -> Edge:
        """Repartition if need be. Time always needs it: marks and timers travel in that topic."""
        if self.keyed and not timed:
            return self
        return self.regrouped(store, "repartition", deletes=deletes)

    def write(self, topic: Topic[Any, Any]) -> None:
        have, want = self.values.holds, topic.value.holds
        exact = isinstance(want, type) and (is_dataclass(want) or issubclass(want, msgspec.Struct))
        known = have is not Any and isinstance(have, type)
        if known and (exact or want in (str, bytes)) and not issubclass(have, want):
            raise DefinitionError(
                f"{self.node.label} gives {type_name(have)}, "
                f"but {topic.name} takes {type_name(want)}."
            )
        self.builder.add(Write(topic.name, (self.node,), topic, headers=not self.store))

    def deliver(self, where: Any, name: str, rate: float | None) -> None:
        if not isinstance(where, BaseSink):
            if isinstance(where, str | type):
                raise DefinitionError(f"to({where!r}) needs a Topic, a sink object or a function.")
            label("to", where, 1)
            where = FunctionSink(where)
        if rate is not None and rate <= 0:
            raise DefinitionError(f"The rate of {where} must be above zero.")
        edge = self
        if self.store:  # by way of a topic, so that the sink sees only committed results
            edge = self.regrouped(f"{self.store}.{name}", "output", deletes=True, keyless=True)
        self.builder.add(Deliver(str(where), (edge.node,), where, check_name("sink", name), rate))
