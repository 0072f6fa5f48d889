"""Stream time: how far event time has surely come, though partitions are read at uneven speeds.

A stage that feeds a window also sends marks, saying how far it has read each source partition.
The window's stage compares them with those partitions' ends. Stream time is the least time among
the partitions that are behind, or the greatest if none is. Times are in milliseconds.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import msgspec

NEVER = -(2**61)
FOR_EVER = 2**61
#: An event further ahead of the wall clock than this is a dead letter.
MAX_AHEAD = 3_600_000
#: A greater jump moves time only once another record agrees.
MAX_JUMP = 86_400_000


class Progress(NamedTuple):
    """Of one source partition."""

    offset: int = 0
    time: int = NEVER
    #: `time`, or a jump that no record has agreed with yet.
    peak: int = NEVER


#: By source topic and partition.
type Sources[T] = dict[str, dict[int, T]]


class Mark(msgspec.Struct):
    """All that these partitions of the sender had to say up to `sources` came before this."""

    sender: str
    partitions: list[int]
    #: How many partitions the sender has in all.
    of: int
    sources: Sources[Progress]


class Watch:
    """Follows the event times of one source partition."""

    __slots__ = ("peak", "time")

    def __init__(self) -> None:
        self.time = self.peak = NEVER

    def see(self, time: int) -> None:
        if time >= self.peak - MAX_JUMP:
            self.time = self.peak
        if time > self.time + MAX_JUMP:
            self.peak = time
        else:
            self.time = self.peak = max(self.time, time)


def least(progresses: Iterable[Progress]) -> Progress:
    return Progress(*map(min, zip(*progresses, strict=True)))


class StreamClock(msgspec.Struct):
    """One partition's stream time. It is saved with the state."""

    time: int = NEVER
    greatest: int = NEVER
    marks: list[Mark] = []

    def add(self, mark: Mark) -> None:
        for old in self.marks:
            if old.sender == mark.sender:
                old.partitions = [each for each in old.partitions if each not in mark.partitions]
        self.marks = [*(old for old in self.marks if old.partitions), mark]

    def _by_way_of(self, sender: str, source: str, number: int) -> Progress:
        marks = [mark for mark in self.marks if mark.sender == sender]
        if sender == source:
            marks = [mark for mark in marks if number in mark.partitions]
        elif marks and sum(len(mark.partitions) for mark in marks) < marks[-1].of:
            marks = []
        found = [mark.sources.get(source, {}).get(number, Progress()) for mark in marks]
        return found[0] if len(found) == 1 else least(found or [Progress()])

    def progress(
        self, senders: Mapping[str, Collection[str]], ends: Sources[int]
    ) -> Sources[Progress]:
        """`senders` has the sources behind each stage that writes to us."""
        return {
            source: {
                number: least(
                    self._by_way_of(sender, source, number)
                    for sender in senders
                    if source in senders[sender]
                )
                for number in ends[source]
            }
            for source in ends
        }

    def advance(self, progress: Sources[Progress], ends: Sources[int]) -> int:
        """Move stream time, and return merge time. `ends` must be newer than the marks."""
        places = [
            (each, ends[s][n]) for s, numbers in progress.items() for n, each in numbers.items()
        ]
        self.greatest = max(self.greatest, *(each.time for each, _ in places))
        peaks = sorted((each.peak for each, _ in places), reverse=True)
        for peak, lower in zip(peaks, [*peaks[1:], NEVER], strict=True):
            if peak <= max(lower, self.greatest) + MAX_JUMP:
                self.greatest = max(self.greatest, peak)
        behind = [each.time for each, end in places if each.offset < end]
        self.time = max(self.time, min(behind, default=self.greatest))
        return min(behind, default=FOR_EVER)
