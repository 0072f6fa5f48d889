"""A store as the steps use it: ordered bytes, in a bounded cache over the local file.

It holds encoded bytes only, so a step that changes an object and then raises leaves no trace.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from datastreams.conf import conf
from datastreams.errors import Reject
from datastreams.state.disk import PAGE, Disk

#: After every member of a group.
END = b"\xff"
#: Where a stage keeps its stream time, in its first store. No step makes a key like it.
CLOCK = b"\0clock"
_UNKNOWN: Any = object()
_ENTRY_BYTES = 130

#: The store, a key, and what the cache had for it before.
type Undo = list[tuple[Store, bytes, bytes | None]]


class Place(Protocol):
    #: Of the partition that is being worked on.
    prefix: bytes
    #: Every write since the last commit, of all the stage's stores.
    undo: Undo


class Store:
    def __init__(self, disk: Disk, place: Place) -> None:
        self.disk = disk
        self._place = place
        self._max_bytes = conf().max_record_bytes
        self._cache: dict[bytes, bytes | None] = {}
        #: Keys whose committed values are only in the cache.
        self.unwritten: set[bytes] = set()
        #: For each group, in order, the keys put since the file was last written.
        self._members: dict[bytes, list[bytes]] = {}
        #: Roughly what the cache takes.
        self.bytes = 0

    def get(self, key: bytes) -> bytes | None:
        key = self._place.prefix + key
        value = self._cache.get(key, _UNKNOWN)
        if value is _UNKNOWN:
            value = self._cache[key] = self.disk.get(key)
            self.bytes += _ENTRY_BYTES + len(key) + (len(value) if value else 0)
        return value

    def put(self, key: bytes, value: bytes | None) -> None:
        """None deletes."""
        place = self._place
        key = place.prefix + key
        size = len(value) if value else 0
        if size + len(key) > self._max_bytes:
            raise Reject(f"The state would have {size} bytes; MAX_RECORD_BYTES is the limit.")
        old = self._cache.get(key, _UNKNOWN)
        place.undo.append((self, key, old))
        self._cache[key] = value
        if old is _UNKNOWN:
            self.bytes += _ENTRY_BYTES + len(key) + size
        else:
            self.bytes += size - len(old) if old else size

    def put_member(self, group: bytes, member: bytes, value: bytes) -> None:
        """As `put` of the two joined, and `scan` will find it."""
        self.put(group + member, value)
        group = self._place.prefix + group
        key = group + member
        if (keys := self._members.get(group)) is None:
            self._members[group] = [key]
            self.bytes += 2 * _ENTRY_BYTES
        elif key > keys[-1]:
            keys.append(key)
        elif keys[index := bisect_left(keys, key)] != key:
            keys.insert(index, key)
        self.bytes += _ENTRY_BYTES // 2

    def scan(
        self, group: bytes, low: bytes = b"", high: bytes = END
    ) -> Iterator[tuple[bytes, bytes]]:
        """Yield a group's members from `low` up to `high`. The store may change meanwhile."""
        group = self._place.prefix + group
        return self._scan(group, group + low, group + high, self._members.get(group, []))

    def scan_all(self, tag: bytes) -> Iterator[tuple[bytes, bytes]]:
        """As `scan`, for keys that were written with `put`. It reads through the whole cache."""
        tag = self._place.prefix + tag
        return self._scan(tag, tag, tag + END, sorted(k for k in self._cache if k.startswith(tag)))

    def _scan(
        self, group: bytes, start: bytes, end: bytes, cached: list[bytes]
    ) -> Iterator[tuple[bytes, bytes]]:
        cut, cache = len(group), self._cache
        while True:
            rows = self.disk.page(start, end)
            stop = rows[-1][0] + b"\0" if len(rows) == PAGE else end
            keys = cached[bisect_left(cached, start) : bisect_left(cached, stop)]
            if rows or keys:
                stored = dict(rows)
                for key in sorted({*stored, *keys}) if rows and keys else keys or stored:
                    if (value := cache.get(key, stored.get(key))) is not None:
                        yield key[cut:], value
            if stop is end:
                return
            start = stop

    def restore(self, key: bytes, old: bytes | None) -> None:
        """Take one write back."""
        if old is _UNKNOWN:
            del self._cache[key]
        else:
            self._cache[key] = old

    def changes(self, before: Mapping[bytes, bytes | None]) -> list[tuple[bytes, bytes | None]]:
        """Return the entries that differ from `before`, which Kafka is about to get."""
        cache = self._cache
        changed = [(key, new) for key, old in before.items() if (new := cache[key]) != old]
        self.unwritten.update([key for key, _ in changed])
        return changed

    def write(self, topic_id: str, offsets: Mapping[int, int], *, forget: bool) -> None:
        """Save the cache to the file. Call it only just after Kafka has committed."""
        self.disk.write({key: self._cache[key] for key in self.unwritten}, topic_id, offsets)
        self.unwritten.clear()
        self._members.clear()
        if forget:
            self._cache.clear()
            self.bytes = 0
