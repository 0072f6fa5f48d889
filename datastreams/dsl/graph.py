"""The nodes of a pipeline's graph. The runtime, the checks and the console all read them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from datastreams.records import Raw
from datastreams.sinks.base import BaseSink
from datastreams.state.codecs import Shape
from datastreams.state.store import Store, Undo
from datastreams.state.time import NEVER
from datastreams.state.timers import Expiry, Timers
from datastreams.topics import Topic

#: Takes a key and a value; a value of None is a delete.
type Emit = Callable[[Any, Any], None]
#: Given what comes next, returns the function that runs a step.
type Bind = Callable[[Context, Emit], Emit]


class Context:
    """What the steps of one thread share. The stage updates it for each record."""

    __slots__ = (
        *("raw", "step", "time", "now", "prefix", "stream_time"),
        *("undo", "stores", "timers", "expiries"),
    )

    raw: Raw

    def __init__(self) -> None:
        #: Each step writes its label here before it calls user code, so a failure can name it.
        self.step = ""
        #: The record's event time, the wall clock and the partition's stream time, in milliseconds.
        self.time = self.now = self.stream_time = NEVER
        self.prefix = b""
        self.undo: Undo = []
        self.stores: dict[str, Store] = {}
        #: Steps add theirs when they are bound.
        self.timers: list[Timers] = []
        self.expiries: list[Expiry] = []


@dataclass(frozen=True, eq=False)
class StoreSpec:
    name: str
    changelog: str
    #: The kind of step, with its windows. State of one layout is not read as another.
    layout: str
    shape: Shape
    #: The type of its keys, or Any if it is not declared.
    key: Any
    #: Reads one key from one partition, if a look-up means anything here.
    view: Callable[[Store, Any], Any] | None


@dataclass(frozen=True, eq=False)
class Node:
    label: str
    parents: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Read(Node):
    topic: Topic[Any, Any]
    #: Gives a value's event time. Without it, that is the record's timestamp.
    time: Callable[[Any], Any] | None = None


@dataclass(frozen=True, eq=False)
class Step(Node):
    bind: Bind
    stores: tuple[StoreSpec, ...] = ()
    #: Set if the step needs stream time: by how many milliseconds its outputs can trail it.
    holds_back: int | None = None
    #: It reads `Context.time`.
    reads_time: bool = False
    #: It is no mistake if nothing comes after it.
    optional: bool = False


@dataclass(frozen=True, eq=False)
class Write(Node):
    topic: Topic[Any, Any]
    #: The input's headers go along. They stop at state, whose output stems from many inputs.
    headers: bool = True


@dataclass(frozen=True, eq=False)
class Deliver(Node):
    sink: BaseSink
    name: str
    rate: float | None
