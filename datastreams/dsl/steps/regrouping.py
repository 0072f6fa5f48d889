"""Moves a table's rows to the partition of their group or foreign key, in one hop.

The row's own partition remembers only where it sent the row. The group's partition keeps the row,
so it takes old values from its own store, and a repeated change has no effect.
"""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Raw

from datastreams.dsl.graph import Bind, Context, Emit
from datastreams.dsl.internal import Frame
from datastreams.dsl.steps.aggregates import Delta
from datastreams.dsl.steps.joins import LEFT, RIGHT, Join
from datastreams.dsl.steps.stateless import Function
from datastreams.state import keys
from datastreams.state.codecs import Codec, join_pair, split_pair

_ROWS, _EXPECTED = b"R", b"E"


def route(name: str, label: str, group_of: Function, codec: Codec) -> Bind:
    def bind(context: Context, emit: Emit) -> Emit:
        store = context.stores[name]

        def step(key: Any, value: Any) -> None:
            context.step = label
            row = keys.required(key)
            group = None if value is None else group_of(value)
            old, new = store.get(row.encode()), None if group is None else keys.encode(group)
            if old != (new and new.encode()):
                store.put(row.encode(), None if new is None else new.encode())
                if old is not None:
                    emit(old.decode(), Frame(context.time, LEFT, row))
            if new is not None:
                emit(new, Frame(context.time, LEFT, row, Raw(codec.encode(value))))

        return step

    return bind


def rows(name: str, codec: Codec) -> Bind:
    """Gives each group's deltas."""

    def bind(context: Context, emit: Emit) -> Emit:
        store, decode = context.stores[name], codec.decode

        def step(key: str, frame: Frame) -> None:
            context.step = name
            place = keys.group(_ROWS, key) + frame.row.encode()
            old, new = store.get(place), bytes(frame.value) or None
            if old != new:
                store.put(place, new)
                emit(key, [Delta(frame.row, old and decode(old), new and decode(new), new)])

        return step

    return bind


class _Lazy:
    """A parent may have more rows than fit in memory, and more than one step may read them."""

    def __init__(self, make: Callable[[], Iterator[Delta]]) -> None:
        self._make = make

    def __iter__(self) -> Iterator[Delta]:
        return self._make()


def joined_rows(join: Join) -> Bind:
    """As `rows`, with each row paired with the right table's row for the group's key."""

    def bind(context: Context, emit: Emit) -> Emit:
        store, result = context.stores[join.name], join.result

        def step(key: str, frame: Frame) -> None:
            context.step = join.name
            group, new = keys.group(_ROWS, key), bytes(frame.value) or None
            right = store.get(key.encode())
            if frame.side == RIGHT:
                if new != right:
                    store.put(key.encode(), new)
                    emit(key, _Lazy(lambda: changed_parent(group, right, new)))
            elif new != (old := store.get(group + frame.row.encode())):
                if new is None:
                    store.put(group + frame.row.encode(), None)
                else:
                    store.put_member(group, frame.row.encode(), new)
                emit(key, [Delta(frame.row, result(old, right), result(new, right), new)])

        def changed_parent(group: bytes, old: bytes | None, new: bytes | None) -> Iterator[Delta]:
            for row, left in store.scan(group):
                yield Delta(row.decode(), result(left, old), result(left, new), left)

        return step

    return bind


# A result keyed by the left key hops back. When a row moves from X to Y, an answer from X can
# come after Y's. So each change of the row also says, directly, which answer to expect.


def _digest(left: bytes | None) -> bytes:
    return hashlib.blake2b(left or b"", digest_size=16).hexdigest().encode()


def expect(label: str, group_of: Function, join: Join) -> Bind:
    def bind(context: Context, emit: Emit) -> Emit:
        def step(key: Any, value: Any) -> None:
            context.step, row = label, keys.required(key)
            if value is None:
                emit(row, Frame(context.time, LEFT))
                return
            left = join.left.encode(value)
            emit(row, Frame(context.time, LEFT, _digest(left).decode()))
            if group_of(value) is None:  # no other partition will answer
                emit(row, Frame(context.time, RIGHT, "", Raw(join_pair(left, None))))

        return step

    return bind


def answer(join: Join) -> Bind:
    def bind(context: Context, emit: Emit) -> Emit:
        def step(key: str, deltas: Any) -> None:
            context.step = join.name
            for row, _, new, left in deltas:
                if left is not None:
                    right = None if new is None or new[1] is None else join.right.encode(new[1])
                    emit(row, Frame(context.time, RIGHT, "", Raw(join_pair(left, right))))

        return step

    return bind


def answers(name: str, join: Join) -> Bind:
    decode_key = keys.decoder(join.key)

    def bind(context: Context, emit: Emit) -> Emit:
        store = context.stores[name]

        def step(key: str, frame: Frame) -> None:
            context.step, place, new = name, key.encode(), None
            if frame.side == LEFT:
                store.put(_EXPECTED + place, frame.row.encode() or None)
                if frame.row:
                    return
            else:
                left, right = split_pair(bytes(frame.value))
                if store.get(_EXPECTED + place) != _digest(left):
                    return
                new = bytes(frame.value) if right or join.keeps else None
            if new != store.get(place):
                store.put(place, new)
                emit(decode_key(key), new and join.result_of(new))

        return step

    return bind
