"""The Processor API: your own step, on the stores and timers that the built-in ones use."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from datastreams.dsl.edge import Edge, typed
from datastreams.dsl.graph import Context, Emit
from datastreams.dsl.internal import refuse_future
from datastreams.dsl.steps.aggregates import value_view
from datastreams.dsl.steps.stateless import no_value
from datastreams.errors import DefinitionError
from datastreams.state import keys, store
from datastreams.state.timers import Timer, Timers

type TimerClock = Literal["stream", "wall"]


class Child[K, V]:
    """A named output. Declare it in the processor's class."""

    def __init__(self, *, key: type[K], value: type[V]) -> None:
        self.key, self.value = key, value

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name


class Store[K, V]:
    """Declare it in the processor's class. It has the keys of the record's partition.

    `get` returns a copy, so a change counts only once it is `put`.
    """

    _bytes: store.Store

    def __init__(self, name: str, *, key: type[K], value: type[V]) -> None:
        self.name, self.key, self.value = name, key, value
        self.codec = typed(value).codec(name)

    def _bound(self, context: Context) -> Self:
        bound = copy.copy(self)
        bound._bytes = context.stores[self.name]
        return bound

    def get(self, key: K) -> V | None:
        data = self._bytes.get(keys.required(key).encode())
        return None if data is None else self.codec.decode(data)

    def put(self, key: K, value: V) -> None:
        data = None if value is None else self.codec.encode(value)
        self._bytes.put(keys.required(key).encode(), data)

    def delete(self, key: K) -> None:
        self._bytes.put(keys.required(key).encode(), None)

    def items(self) -> Iterator[tuple[K, V]]:
        """Every entry of the partition: for timers, and too slow for each record."""
        decode_key = keys.decoder(self.key)
        for key, data in self._bytes.scan_all(b""):
            if key != store.CLOCK:
                yield decode_key(key.decode()), self.codec.decode(data)


class Metadata(NamedTuple):
    """The place is in the stage's input, which after a repartition is an internal topic."""

    time: datetime
    partition: int
    offset: int
    headers: dict[str, bytes | None]


class Processor[K, V](ABC):
    """Keep state in stores, not in attributes: an instance ends with each rebalance.

    If a method raises, its writes, timers and outputs are all undone.
    """

    _context: Context
    _emit: Emit
    _label: str
    _timers: dict[str, Timers]

    @abstractmethod
    def process(self, key: K, value: V) -> None: ...

    def delete(self, key: K) -> None:
        """Called for a record with no value."""
        raise no_value(self._label)

    def on_timer(self, key: K, at: datetime) -> None:
        """Called once for each `schedule`. For a regular tick, schedule the next from here."""
        raise NotImplementedError

    def forward[K2, V2](self, child: Child[K2, V2], key: K2, value: V2 | None) -> None:
        """A value of None is a delete."""
        self._emit(key, (child, value))
        self._context.step = self._label

    @property
    def record(self) -> Metadata:
        """Of the record in `process` or `delete`."""
        raw, time = self._context.raw, keys.moment(self._context.time)
        return Metadata(time, raw.partition(), raw.offset(), dict(raw.headers() or ()))

    @property
    def wall_time(self) -> datetime:
        """Now, as the test driver can move it."""
        return keys.moment(self._context.now)

    def schedule(self, key: K, at: datetime, *, clock: TimerClock = "stream") -> None:
        """The timer is state: it survives restarts. Setting the same one twice sets one."""
        self._on(clock).set(round(at.timestamp() * 1000), keys.required(key))

    def cancel(self, key: K, at: datetime, *, clock: TimerClock = "stream") -> None:
        self._on(clock).cancel(round(at.timestamp() * 1000), keys.required(key))

    def _on(self, clock: TimerClock) -> Timers:
        if clock not in self._timers:
            raise TypeError('A timer needs an on_timer method, and the clock "stream" or "wall".')
        return self._timers[clock]


def attach(edge: Edge, kind: type[Processor[Any, Any]], name: str) -> Edge:
    """Add the processor's step. Its values are (child, value)."""
    if not (isinstance(kind, type) and issubclass(kind, Processor)) or inspect.isabstract(kind):
        raise DefinitionError(f"{name} needs a subclass of Processor that has a process method.")
    declared = dict(inspect.getmembers(kind, lambda member: isinstance(member, Store)))
    timed, label = kind.on_timer is not Processor.on_timer, f"process({kind.__name__})"
    specs = [
        edge.builder.store(s.name, "a store", s.codec.shape, s.key, value_view(s.codec.decode))
        for s in declared.values()
    ]
    specs += [edge.builder.store(f"{name}.timers", "timers", {})] if timed else []
    edge = edge.by_key(name, deletes=True, timed=timed) if specs else edge
    decode_key = keys.decoder(edge.key)

    def bind(context: Context, emit: Emit) -> Emit:
        processor = kind()
        processor._context, processor._emit, processor._label = context, emit, label
        for attribute, each in declared.items():
            setattr(processor, attribute, each._bound(context))

        def fire(timer: Timer) -> None:
            context.step, context.time = label, timer.at
            processor.on_timer(decode_key(timer.key), keys.moment(timer.at))

        clocks: tuple[TimerClock, ...] = ("stream", "wall") if timed else ()
        processor._timers = {
            clock: Timers(context.stores[f"{name}.timers"], clock, clock, fire) for clock in clocks
        }
        context.timers += processor._timers.values()

        def step(key: Any, value: Any) -> None:
            context.step = label
            if timed:
                refuse_future(context.time, context.now)
            if value is None:
                processor.delete(key)
            else:
                processor.process(key, value)

        return step

    held = 0 if timed else None
    return edge.then(label, bind, stores=tuple(specs), holds_back=held, reads_time=True)
