"""Running results by key, of streams and of tables."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from datastreams.dsl.graph import Bind, Context, Emit
from datastreams.dsl.steps.stateless import Function, no_value
from datastreams.errors import Reject
from datastreams.state import keys
from datastreams.state.codecs import Codec
from datastreams.state.store import Store


@dataclass(frozen=True)
class Fold:
    """How values become one result. `count`, `reduce` and `aggregate` are each one of these."""

    label: str
    codec: Codec
    #: Gives the result for a key's first value.
    first: Function
    add: Function
    #: Takes a value back, for a table, or joins two results, for a session.
    other: Function

    def encode(self, result: Any) -> bytes:
        if result is None:
            raise Reject(f"The function of {self.label} returned None instead of the result.")
        return self.codec.encode(result)


class Delta(NamedTuple):
    """What became of one row of a group."""

    row: str
    old: Any
    new: Any
    #: The row as it is stored, unless it has left the group.
    stored: bytes | None


def value_view(decode: Callable[[bytes], Any]) -> Callable[[Store, Any], Any]:
    def view(store: Store, key: Any) -> Any:
        data = store.get(keys.encode(key).encode())
        return data and decode(data)

    return view


def latest(name: str, codec: Codec) -> Bind:
    """Keeps a table's rows, and passes on only real changes."""

    def bind(context: Context, emit: Emit) -> Emit:
        store = context.stores[name]

        def step(key: Any, value: Any) -> None:
            context.step = name
            place = keys.required(key).encode()
            data = None if value is None else codec.encode(value)
            if data != store.get(place):
                store.put(place, data)
                emit(key, value)

        return step

    return bind


def of_stream(name: str, fold: Fold) -> Bind:
    label, first, add, decode = fold.label, fold.first, fold.add, fold.codec.decode

    def bind(context: Context, emit: Emit) -> Emit:
        store = context.stores[name]

        def step(key: Any, value: Any) -> None:
            context.step = label
            if value is None:
                raise no_value(label)
            place = keys.required(key).encode()
            old = store.get(place)
            result = first(value) if old is None else add(decode(old), value)
            store.put(place, fold.encode(result))
            emit(key, result)

        return step

    return bind


def uncounted(decode: Callable[[bytes], Any]) -> Callable[[bytes], Any]:
    return lambda data: decode(data.partition(b" ")[2])


def of_table(name: str, fold: Fold, key_type: Any) -> Bind:
    """Takes a group's key and its deltas. The row count is kept, to delete an emptied group."""
    label, decode, decode_key = fold.label, fold.codec.decode, keys.decoder(key_type)

    def bind(context: Context, emit: Emit) -> Emit:
        store = context.stores[name]

        def step(key: str, deltas: Iterable[Delta]) -> None:
            context.step = label
            place = key.encode()
            counted, _, old = (store.get(place) or b"0").partition(b" ")
            count, result = int(counted), decode(old) if old else None
            for _, before, after, _ in deltas:
                if before is not None and count:
                    count -= 1
                    result = fold.other(result, before) if count else None
                if after is not None:
                    result = fold.add(result, after) if count else fold.first(after)
                    count += 1
            new = fold.encode(result) if count else b""
            store.put(place, b"%d %b" % (count, new) if count else None)
            if new != old:
                emit(decode_key(key), result)

        return step

    return bind
