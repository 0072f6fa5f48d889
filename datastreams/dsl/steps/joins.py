"""Joins by key. Both inputs come as frames from one internal topic, so they have one order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from datastreams.dsl.graph import Bind, Context, Emit
from datastreams.dsl.internal import Frame, late, refuse_future
from datastreams.state import keys
from datastreams.state.codecs import Codec, Shape, join_pair, nested, pair, split_pair
from datastreams.state.keys import stamp, unstamp
from datastreams.state.timers import Expiry, Timer, Timers

LEFT, RIGHT = "left", "right"
_TAGS = {LEFT: b"L", RIGHT: b"R"}
# What is known of an entry in a window:
_ALONE, _MATCHED, _REPORTED = b"-", b"+", b"!"


@dataclass(frozen=True)
class Join:
    name: str
    key: Any
    left: Codec
    right: Codec
    #: The sides whose records come out even with no match.
    keeps: tuple[str, ...]

    @property
    def shape(self) -> Shape:
        return nested(left=self.left.shape, right=self.right.shape)

    def result(self, left: bytes | None, right: bytes | None) -> Any:
        if left is None or (right is None and not self.keeps):
            return None
        return self.left.decode(left), right and self.right.decode(right)

    def result_of(self, data: bytes) -> Any:
        return self.result(*split_pair(data))


def tables(join: Join) -> Bind:
    decode_key = keys.decoder(join.key)

    def bind(context: Context, emit: Emit) -> Emit:
        store = context.stores[join.name]

        def step(key: str, frame: Frame) -> None:
            context.step = join.name
            data, new = store.get(key.encode()), bytes(frame.value) or None
            old = split_pair(data) if data else (None, None)
            left, right = (new, old[1]) if frame.side == LEFT else (old[0], new)
            if (left, right) != old:
                store.put(key.encode(), join_pair(left, right) if left or right else None)
                result = join.result(left, right)
                if result is not None or (old[0] and (old[1] or join.keeps)):
                    emit(decode_key(key), result)

        return step

    return bind


def by_time(name: str) -> Bind:
    """Lets frames out in the order of their times, once no source can bring an earlier one.

    It runs no user code, so nothing can fail between the store and the next topic.
    """

    def bind(context: Context, emit: Emit) -> Emit:
        store = context.stores[name]

        def fire(timer: Timer) -> None:
            frame = msgspec.json.decode(timer.payload, type=Frame)
            place = _TAGS[frame.side] + timer.key.encode()
            if store.get(place) == stamp(timer.at) + timer.tag:
                store.put(place, None)
            emit(timer.key, frame)

        timers = Timers(store, "merge", "merge", fire)
        context.timers.append(timers)

        def step(key: str, frame: Frame) -> None:
            context.step = name
            refuse_future(frame.time, context.now)
            # Records of one key keep their order even if their times go back.
            place = _TAGS[frame.side] + key.encode()
            last = store.get(place)
            at = max(frame.time + 1, unstamp(last)) if last else frame.time + 1
            tag = bytes([frame.side == LEFT]) + context.raw.offset().to_bytes(8)  # the table first
            store.put(place, stamp(at) + tag)
            timers.set(at, key, tag, msgspec.json.encode(frame))

        return step

    return bind


def stream_with_table(join: Join) -> Bind:
    decode_key = keys.decoder(join.key)

    def bind(context: Context, emit: Emit) -> Emit:
        store = context.stores[join.name]

        def step(key: str, frame: Frame) -> None:
            context.step = join.name
            if frame.side == RIGHT:
                store.put(key.encode(), bytes(frame.value) or None)
            elif result := join.result(bytes(frame.value), store.get(key.encode())):
                emit(decode_key(key), result)

        return step

    return bind


def streams(join: Join, within: int, grace: int) -> Bind:
    decode_key, decode_pair = keys.decoder(join.key), pair(join.left, join.right).decode
    decoders: dict[bool, Callable[[Any], Any]] = {True: join.left.decode, False: join.right.decode}

    def bind(context: Context, emit: Emit) -> Emit:
        store = context.stores[join.name]

        def report(timer: Timer) -> None:
            """The window of a record that must come out has closed."""
            context.step, side = join.name, timer.tag[:1]
            place = keys.group(side, timer.key) + timer.tag[1:]
            if (data := store.get(place)) and data[:1] == _ALONE:
                store.put(place, _REPORTED + data[1:])
                sides = (data[1:], None) if side == _TAGS[LEFT] else (None, data[1:])
                context.time = unstamp(timer.tag[1:])
                emit(decode_key(timer.key), decode_pair(join_pair(*sides)))

        timers, expiry = Timers(store, "close", "stream", report), Expiry(store, context)
        context.timers.append(timers)
        context.expiries.append(expiry)

        def step(key: str, frame: Frame) -> None:
            context.step, time, is_left = join.name, frame.time, frame.side == LEFT
            refuse_future(time, context.now)
            if time + within + grace < context.stream_time:
                raise late(time, context.stream_time)
            tag, others = (
                (b"L", keys.group(b"R", key)) if is_left else (b"R", keys.group(b"L", key))
            )
            value, state = decoders[is_left](frame.value), _ALONE
            near = store.scan(others, stamp(time - within), stamp(time + within + 1))
            for member, data in () if key == keys.NO_KEY else near:
                if data[:1] == _REPORTED:
                    raise late(time, context.stream_time)
                if data[:1] == _ALONE and (RIGHT if is_left else LEFT) in join.keeps:
                    store.put(others + member, _MATCHED + data[1:])
                context.step, context.time, state = join.name, max(time, unstamp(member)), _MATCHED
                other = decoders[not is_left](data[1:])
                emit(decode_key(key), (value, other) if is_left else (other, value))
            group, member = tag + others[1:], stamp(time) + context.raw.offset().to_bytes(8)
            store.put_member(group, member, state + frame.value)
            if state == _ALONE and frame.side in join.keeps:
                timers.set(time + within + grace + 1, key, tag + member)
            # A record that is not yet late can reach this far back.
            expiry.add(time + 2 * within + grace + 1, group + member)

        return step

    return bind
