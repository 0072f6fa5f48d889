"""Results by key and window."""

from collections.abc import Callable
from typing import Any

from datastreams.dsl.graph import Bind, Context, Emit
from datastreams.dsl.internal import late, refuse_future
from datastreams.dsl.steps.aggregates import Fold
from datastreams.state import keys
from datastreams.state.keys import Windowed, moment, stamp, unstamp
from datastreams.state.store import Store
from datastreams.state.timers import Expiry, Timer, Timers

_WINDOWS = b"w"


def _member(start: int, end: int) -> bytes:
    return stamp(end) + stamp(start)


def _windowed(key: Any, member: bytes) -> Windowed[Any]:
    return Windowed(key, moment(unstamp(member[8:])), moment(unstamp(member)))


def view(fold: Fold) -> Callable[[Store, Any], Any]:
    def read(store: Store, key: Any) -> Any:
        found = store.scan_all(keys.group(_WINDOWS, keys.encode(key)))
        return {_windowed(key, member): fold.codec.decode(data) for member, data in found} or None

    return read


def _closing(
    name: str, fold: Fold, key_type: Any, final: bool, context: Context, emit: Emit
) -> Timers:
    """Timers whose tag is a window: it leaves the store, and gives its result if that is final."""
    store, decode_key = context.stores[name], keys.decoder(key_type)

    def fire(timer: Timer) -> None:
        context.step = fold.label
        place = keys.group(_WINDOWS, timer.key) + timer.tag
        data = store.get(place) if final else None
        store.put(place, None)
        if data is not None:
            context.time = max(unstamp(timer.tag) - 1, unstamp(timer.tag[8:]))
            emit(_windowed(decode_key(timer.key), timer.tag), fold.codec.decode(data))

    context.timers.append(Timers(store, "close", "stream", fire))
    return context.timers[-1]


def hopping(
    name: str, fold: Fold, key_type: Any, size: int, hop: int, grace: int, final: bool
) -> Bind:
    label, first, add, decode = fold.label, fold.first, fold.add, fold.codec.decode

    def bind(context: Context, emit: Emit) -> Emit:
        store = context.stores[name]
        timers, expiry = (
            _closing(name, fold, key_type, final, context, emit),
            Expiry(store, context),
        )
        context.expiries.append(expiry)

        def step(key: Any, value: Any) -> None:
            context.step, time = label, context.time
            refuse_future(time, context.now)
            earliest = max(time, context.stream_time - grace) - size
            starts = range(earliest - earliest % hop + hop, time + 1, hop)
            if not starts:
                raise late(time, context.stream_time)
            text = keys.required(key)
            group = keys.group(_WINDOWS, text)
            for start in starts:
                context.step, member = label, _member(start, start + size)
                old = store.get(group + member)
                result = first(value) if old is None else add(decode(old), value)
                store.put(group + member, fold.encode(result))
                if not final:
                    if old is None:
                        expiry.add(start + size + grace, group + member)
                    emit(_windowed(key, member), result)
                elif old is None:
                    timers.set(start + size + grace, text, member)

        return step

    return bind


def sessions(name: str, fold: Fold, key_type: Any, gap: int, grace: int, final: bool) -> Bind:
    def bind(context: Context, emit: Emit) -> Emit:
        store, timers = context.stores[name], _closing(name, fold, key_type, final, context, emit)

        def step(key: Any, value: Any) -> None:
            context.step, time = fold.label, context.time
            refuse_future(time, context.now)
            # Any later, and it could belong to a session that has closed.
            if time + grace < context.stream_time:
                raise late(time, context.stream_time)
            text = keys.required(key)
            group = keys.group(_WINDOWS, text)
            start, end, result = time, time, None
            merged: list[bytes] = []
            for member, data in store.scan(group, stamp(time - gap)):
                if unstamp(member[8:]) > time + gap:
                    break
                start, end = min(start, unstamp(member[8:])), max(end, unstamp(member))
                part = fold.codec.decode(data)
                result = fold.other(result, part) if merged else part
                merged.append(member)
            result = fold.add(result, value) if merged else fold.first(value)
            session, data = _member(start, end), fold.encode(result)
            for member in merged:
                if member != session:
                    store.put(group + member, None)
                    timers.cancel(unstamp(member) + gap + grace + 1, text, member)
                    if not final:
                        emit(_windowed(key, member), None)
            store.put_member(group, session, data)
            timers.set(end + gap + grace + 1, text, session)
            if not final:
                emit(_windowed(key, session), result)

        return step

    return bind
