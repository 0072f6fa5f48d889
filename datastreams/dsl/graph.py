"""The nodes of a pipeline's graph. The runtime, the checks and the console all read them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from datastreams.records import Raw
from datastreams.sinks.base import BaseSink
from datastreams.topics import Topic

#: Takes a key and a value; a value of None is a delete.
type Emit = Callable[[Any, Any], None]


class Context:
    """What the steps of one thread share. The stage updates it for each record."""

    __slots__ = ("raw", "step")

    raw: Raw
    #: Each step writes its label here before it calls user code, so a failure can name it.
    step: str


@dataclass(frozen=True, eq=False)
class Node:
    label: str
    parents: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Read(Node):
    topic: Topic[Any, Any]


@dataclass(frozen=True, eq=False)
class Step(Node):
    #: Given what comes next, returns the function that runs this step.
    bind: Callable[[Context, Emit], Emit]


@dataclass(frozen=True, eq=False)
class Write(Node):
    topic: Topic[Any, Any]


@dataclass(frozen=True, eq=False)
class Deliver(Node):
    sink: BaseSink
    name: str
    rate: float | None
