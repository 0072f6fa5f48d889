"""Timers, kept in a store beside the state that they concern."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import batched
from typing import Literal, NamedTuple

import msgspec

from datastreams.state.keys import stamp, unstamp
from datastreams.state.store import Place, Store

#: "merge" time is the least among the sources that are behind, and endless if none is.
type Clock = Literal["stream", "wall", "merge"]


class Timer(NamedTuple):
    at: int
    key: str
    #: Tells apart, and orders, the timers of one time.
    tag: bytes
    payload: bytes


class Timers:
    """A timer is due once its clock has reached it. It is removed before `fire` is called."""

    def __init__(
        self, store: Store, name: str, clock: Clock, fire: Callable[[Timer], None]
    ) -> None:
        self._store, self._group = store, b"t%b:" % name.encode()
        self.name, self.clock, self.fire = name, clock, fire

    def set(self, at: int, key: str, tag: bytes = b"", payload: bytes = b"") -> None:
        self._store.put_member(self._group, _member(at, key, tag), payload)

    def cancel(self, at: int, key: str, tag: bytes = b"") -> None:
        self._store.put(self._group + _member(at, key, tag), None)

    def due(self, now: int) -> Iterator[Timer]:
        for member, payload in self._store.scan(self._group, high=stamp(now + 1)):
            end = 9 + member[8]
            yield Timer(unstamp(member), member[end:].decode(), member[9:end], payload)


def _member(at: int, key: str, tag: bytes) -> bytes:
    return b"%b%c%b%b" % (stamp(at), len(tag), tag, key.encode())


class Expiry:
    """Deletes entries some time after stream time passes theirs, with one timer for many."""

    def __init__(self, store: Store, place: Place) -> None:
        self._store, self._place = store, place
        self.timers = Timers(store, "expiry", "stream", self._fire)
        self._new: defaultdict[bytes, list[tuple[int, bytes]]] = defaultdict(list)

    def add(self, at: int, key: bytes) -> None:
        self._new[self._place.prefix].append((at, key))

    def save(self) -> None:
        """Turn what was added for the current partition into timers."""
        entries = sorted(self._new.pop(self._place.prefix, ()))
        longest = max((len(key) for _, key in entries), default=1)
        for batch in batched(entries, max(1, min(256, 2**18 // longest)), strict=False):
            payload = msgspec.msgpack.encode([key for _, key in batch])
            self.timers.set(batch[-1][0], "", hashlib.sha1(payload).digest(), payload)

    def _fire(self, timer: Timer) -> None:
        for key in msgspec.msgpack.decode(timer.payload):
            self._store.put(key, None)
