"""What the owner of a partition keeps in memory, and the changes that it has yet to save."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from datastreams.models import Parked, Position
from datastreams.records import Headers

_OFFSET_BITS = 44


def lane_of(key: bytes | None) -> bytes | None:
    return key if key is None or len(key) <= 64 else hashlib.sha256(key).digest()


class Replay:
    """A parked row on its way through the steps again. It fits `Raw`."""

    def __init__(self, row: Parked, seen: int) -> None:
        self.row = row
        #: The gate's successes at the last attempt.
        self.seen = seen

    def partition(self) -> int:
        return self.row.partition

    def offset(self) -> int:
        return self.row.offset

    def key(self) -> bytes | None:
        return None if self.row.key is None else bytes(self.row.key)

    def value(self) -> bytes | None:
        value = self.row.edited_value if self.row.edits else self.row.value
        return None if value is None else bytes(value)

    def headers(self) -> Headers | None:
        return msgspec.msgpack.decode(self.row.headers, type=list[tuple[str, bytes | None]]) or None

    def timestamp(self) -> tuple[int, int]:
        return 1, self.row.timestamp


class Entry(msgspec.Struct, gc=False):
    """A parked row without its payload."""

    lane: bytes | None
    holds: bool
    size: int
    #: Dead, or retrying and not yet due.
    stuck: bool
    running: Replay | None = None
    seen: int | None = None


class Partition:
    def __init__(self, position: Position) -> None:
        self.position = position
        self.number = position.partition
        #: A row's sequence is this plus its offset.
        self.base = position.generation << _OFFSET_BITS
        self.next = position.next_offset
        self.unfinished: set[int] = set(position.unfinished)
        self.entries: dict[int, Entry] = {}
        #: For each key, the sequences of the rows that hold it, in order.
        self.chains: dict[bytes | None, list[int]] = {}
        #: For each key, the rows that hold nothing and have not been overtaken.
        self.loose: dict[bytes | None, list[int]] = {}

    @property
    def start(self) -> int:
        """The lowest offset that is not finished."""
        return min(self.unfinished, default=self.next)

    def chain(self, sequence: int) -> list[int]:
        entry = self.entries[sequence]
        return self.chains[entry.lane] if entry.holds else [sequence]


class Saved(NamedTuple):
    position: Position
    next: int
    unfinished: list[int]


#: A position's id and a sequence.
type RowId = tuple[int, int]


@dataclass
class Changes:
    added: list[Parked] = field(default_factory=list)
    failed: list[Parked] = field(default_factory=list)
    removed: list[RowId] = field(default_factory=list)
    overtaken: list[RowId] = field(default_factory=list)
    owed: list[RowId] = field(default_factory=list)
    #: Give the rows that are owed them their fresh attempts.
    revive: bool = False

    def __bool__(self) -> bool:
        return any(vars(self).values())
