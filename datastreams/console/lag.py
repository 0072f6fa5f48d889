"""How far each stage is behind its topic, in records and in seconds."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from datastreams.console.extents import Extent
from datastreams.console.reading import Place, first_times
from datastreams.models import Position


@dataclass
class Partition:
    """One partition, as one stage sees it."""

    topic: str
    number: int
    #: The offsets that Kafka holds, or None if it cannot be asked.
    kept: range | None
    #: The oldest offset that is not finished.
    position: int
    lag: int | None = None
    lag_seconds: float | None = None
    owner: str = ""

    @property
    def expired(self) -> int:
        """How many offsets Kafka dropped before the stage had read them."""
        return 0 if self.kept is None else max(0, self.kept.start - self.position)


def oldest(position: Position) -> int:
    return int(min(position.unfinished, default=position.next_offset))


def partitions(
    topic: str, extent: Extent | None, positions: Sequence[Position], *, from_now: bool
) -> list[Partition]:
    """Set a stage's saved positions beside its topic. With no `extent`, lag is unknown."""
    if extent is None:
        return [Partition(topic, saved.partition, None, oldest(saved)) for saved in positions]
    current = {saved.partition: saved for saved in positions if saved.topic_id == extent.id}
    found = []
    for number, kept in enumerate(extent.partitions):
        if saved := current.get(number):
            position = oldest(saved)
            lag = len(range(max(saved.next_offset, kept.start), kept.stop)) + len(saved.unfinished)
        else:
            position = kept.stop if from_now and not positions else kept.start
            lag = kept.stop - position
        found.append(Partition(topic, number, kept, position, lag, None if lag else 0))
    return found


def add_ages(everything: Sequence[Partition]) -> None:
    """Fill in `lag_seconds` from the oldest unread records. Raises `Unavailable`."""
    behind = [(each, each.kept) for each in everything if each.lag and each.kept is not None]
    while behind:
        # One reader has one place in a partition, so stages that share a topic take turns.
        turn: dict[Place, range] = {}
        served, later = [], []
        for each, kept in behind:
            stretch = range(max(each.position, kept.start), kept.stop)
            if turn.setdefault((each.topic, each.number), stretch) == stretch:
                served.append(each)
            else:
                later.append((each, kept))
        times = first_times(turn)
        for each in served:
            if (at := times.get((each.topic, each.number))) is None:
                each.lag = each.lag_seconds = 0  # Only markers and aborted records are left.
            else:
                each.lag_seconds = max(0, time.time() - at)
        behind = later
