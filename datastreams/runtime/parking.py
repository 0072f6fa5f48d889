"""Retry, hold and replay as one mechanism: rows that wait, and are fed back in order per key.

It works in memory and collects `changes`, which the stage saves together with its position.
Only the stage's own thread calls it.
"""

import bisect
import logging
from collections import deque
from datetime import UTC, datetime, timedelta

import msgspec

from datastreams.models import Parked
from datastreams.records import Raw
from datastreams.runtime.failures import Failure, Kind
from datastreams.runtime.gate import SUSPECT_AFTER
from datastreams.runtime.job import Job
from datastreams.runtime.partition import Changes, Entry, Partition, Replay, RowId, lane_of

logger = logging.getLogger("datastreams")

#: One `take` must fit the 4,096 bytes of an offset's metadata, at 20 bytes a row.
TAKE_ROWS = 200
TAKE_BYTES = 16 * 2**20
POLL_SECONDS = 0.25


class Parking:
    def __init__(self, job: Job, partitions: dict[int, Partition]) -> None:
        self._job = job
        self._partitions = partitions
        self.changes = Changes()
        self.count = 0
        #: Rows that are the first of their key and may run.
        self.ready: deque[tuple[Partition, int]] = deque()
        self._polled = 0.0
        self._streak: set[RowId] = set()
        self._streak_successes = 0
        for partition in partitions.values():
            for sequence, entry in job.ledger.entries(partition):
                self._index(partition, sequence, entry)
        # An earlier owner may have left rows that are owed fresh attempts.
        self._owes = self.count > 0

    def now(self) -> datetime:
        return datetime.fromtimestamp(self._job.wall(), UTC)

    def _index(self, partition: Partition, sequence: int, entry: Entry) -> None:
        self.count += 1
        partition.entries[sequence] = entry
        if entry.lane is not None:
            rows = partition.chains if entry.holds else partition.loose
            bisect.insort(rows.setdefault(entry.lane, []), sequence)
        self._offer(partition, sequence)

    def _offer(self, partition: Partition, sequence: int) -> None:
        entry = partition.entries[sequence]
        if not (entry.stuck or entry.running) and partition.chain(sequence)[0] == sequence:
            self.ready.append((partition, sequence))

    def intercepts(self, raw: Raw) -> bool:
        """True if the record must not run now: it has a row already, or is hereby held."""
        partition = self._partitions[raw.partition()]
        if not partition.entries:
            return isinstance(raw, Replay)
        if isinstance(raw, Replay):
            entry = partition.entries.get(raw.row.sequence)
            return entry is None or entry.running is not raw
        sequence = partition.base + raw.offset()
        if sequence in partition.entries:
            return True
        lane = lane_of(raw.key())
        if lane in partition.loose:
            self._overtake(partition, lane, sequence)
        chain = partition.chains.get(lane, [])
        ahead = bisect.bisect(chain, sequence)
        # Behind rows that are all under way it can queue in memory, or a busy key never gets free.
        if not ahead or partition.entries[chain[ahead - 1]].running:
            return False
        self._add(partition, raw, holds=True).state = Parked.State.HELD
        return True

    def _overtake(self, partition: Partition, lane: bytes | None, sequence: int) -> None:
        rows = partition.loose.pop(lane)
        passed = bisect.bisect_left(rows, sequence)
        self.changes.overtaken += [(partition.position.pk, each) for each in rows[:passed]]
        if rows[passed:]:
            partition.loose[lane] = rows[passed:]

    def _add(self, partition: Partition, raw: Raw, *, holds: bool, stuck: bool = False) -> Parked:
        key, value, position = raw.key(), raw.value(), partition.position
        size = len(key or b"") + len(value or b"")
        entry = Entry(lane_of(key), holds and key is not None, size, stuck)
        row = Parked(
            position_id=position.pk,
            sequence=partition.base + raw.offset(),
            pipeline=position.pipeline,
            topic=position.topic,
            topic_id=position.topic_id,
            partition=partition.number,
            offset=raw.offset(),
            timestamp=raw.timestamp()[1],
            key=key,
            value=value,
            headers=msgspec.msgpack.encode(raw.headers() or []),
            lane=entry.lane,
            holds=entry.holds,
            parked_at=self.now(),
        )
        self._index(partition, row.sequence, entry)
        self.changes.added.append(row)
        return row

    def fail(self, raw: Raw, failure: Failure, *, holds: bool = True) -> None:
        """Park a record as retrying or dead. A doubtful failure uses no attempt."""
        partition, pipeline = self._partitions[raw.partition()], self._job.pipeline
        if isinstance(raw, Replay):
            row = raw.row
            self.changes.failed.append(row)
        else:
            row = self._add(partition, raw, holds=holds and pipeline.hold_key, stuck=True)
        entry = partition.entries[row.sequence]
        entry.stuck, entry.seen = True, failure.successes
        chain = partition.chain(row.sequence)
        for sequence in chain[bisect.bisect_left(chain, row.sequence) :][: 2 * TAKE_ROWS]:
            partition.entries[sequence].running = None

        row.attempts += failure.kind is not Kind.DOUBTFUL
        row.step, row.cause, row.failed_at = failure.step, failure.cause, self.now()
        row.error, row.traceback = failure.error, failure.traceback
        if failure.kind is Kind.REJECTED or row.attempts >= pipeline.retry.attempts:
            row.state, row.due_at = Parked.State.DEAD, None
            logger.warning("%s: dead letter %s in %s: %s", pipeline.name, row, row.step, row.cause)
        else:
            delay = pipeline.retry.delay * 2 ** min(max(row.attempts - 1, 0), 32)
            row.state = Parked.State.RETRYING
            row.due_at = row.failed_at + timedelta(seconds=min(delay, pipeline.retry.max_delay))
        self._job.stats.note(failure, row.failed_at, retried=row.due_at is not None)
        if failure.kind is Kind.FAILED:
            self._extend_streak((row.position_id, row.sequence), failure.successes)

    def _extend_streak(self, row: RowId, successes: int) -> None:
        self.note_successes(successes)
        self._streak.add(row)
        if len(self._streak) >= SUSPECT_AFTER:
            self.changes.owed += self._streak if len(self._streak) == SUSPECT_AFTER else [row]
            self._owes = True

    def note_successes(self, successes: int) -> None:
        """A success ends a streak of failures, and with it any suspected outage."""
        if successes > self._streak_successes:
            self._streak_successes = successes
            self._streak.clear()
            self.changes.revive |= self._owes
            self._owes = False

    def finish(self, raw: Raw) -> None:
        """A record has succeeded: if it was parked, remove its row and release the next."""
        if isinstance(raw, Replay):
            partition = self._partitions[raw.partition()]
            if raw.row.lane is not None and bytes(raw.row.lane) in partition.loose:
                self._overtake(partition, bytes(raw.row.lane), raw.row.sequence)
            self.remove(partition, raw.row.sequence)

    def remove(self, partition: Partition, sequence: int) -> None:
        self.count -= 1
        self.changes.removed.append((partition.position.pk, sequence))
        entry = partition.entries.pop(sequence)
        lanes = partition.chains if entry.holds else partition.loose
        rows = lanes.get(entry.lane, [])
        index = bisect.bisect_left(rows, sequence)
        if rows[index : index + 1] == [sequence]:
            del rows[index]
            if not rows:
                del lanes[entry.lane]
            elif index == 0 and entry.holds:
                self._offer(partition, rows[0])

    def take(self, successes: int) -> list[Replay]:
        """Return rows to run now, in order per key. Call it only when all changes are saved."""
        if self.count and not self.ready and self._job.clock() >= self._polled + POLL_SECONDS:
            self._poll()
        taken, chosen = [], self._choose()
        try:
            rows = {each: self._job.ledger.load(each, chosen[each]) for each in chosen}
        except BaseException:
            self.ready += [(each, sequence) for each in chosen for sequence in chosen[each]]
            raise
        for partition, sequences in chosen.items():
            found = {row.sequence: row for row in rows[partition]}
            for sequence in sequences:
                row, entry = found.get(sequence), partition.entries[sequence]
                if row is None or row.state == Parked.State.DISCARDED:
                    self.remove(partition, sequence)
                else:
                    entry.running = Replay(row, successes if entry.seen is None else entry.seen)
                    taken.append(entry.running)
        return taken

    def _poll(self) -> None:
        self._polled = self._job.clock()
        for number, sequence, state in self._job.ledger.due(
            list(self._partitions.values()), self.now()
        ):
            partition = self._partitions[number]
            entry = partition.entries.get(sequence)
            if entry is None or entry.running:
                continue
            # A row that is yet to be read again must stay, or its record would come back.
            if state == Parked.State.DISCARDED and sequence < partition.base + partition.next:
                self.remove(partition, sequence)
            elif entry.stuck:
                entry.stuck = False
                self._offer(partition, sequence)

    def _choose(self) -> dict[Partition, list[int]]:
        chosen: dict[Partition, list[int]] = {}
        rows = size = 0
        for _ in range(len(self.ready)):
            if rows >= TAKE_ROWS or size >= TAKE_BYTES:
                break
            partition, head = self.ready.popleft()
            if head not in partition.entries or head in chosen.get(partition, ()):
                continue
            if head >= partition.base + partition.next:
                self.ready.append((partition, head))  # an earlier record of its key may yet come
                continue
            chain = partition.chain(head)
            for sequence in chain[: TAKE_ROWS - rows] if chain[0] == head else ():
                entry = partition.entries[sequence]
                unread = sequence >= partition.base + partition.next
                if entry.stuck or entry.running or unread or size >= TAKE_BYTES:
                    break
                chosen.setdefault(partition, []).append(sequence)
                rows, size = rows + 1, size + entry.size
        return chosen
