"""The transform stage: topic to topics, exactly once, in Kafka transactions.

Parked rows live in PostgreSQL, outside the transaction, so the order of a commit matters:

1. The offsets go to Kafka, with the parked rows applied in this batch as their metadata.
2. New rows are saved. They are never rolled back: a record that has a row is skipped.
3. Kafka commits. Only then are the applied rows removed, by us or by the next owner.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import itemgetter

import msgspec

from datastreams.dsl.graph import Context, Emit, Node, Write
from datastreams.records import Raw
from datastreams.runtime.assignment import SAVE_SECONDS
from datastreams.runtime.failures import USER_ERRORS
from datastreams.runtime.fuse import fuse
from datastreams.runtime.inorder import InOrder
from datastreams.runtime.job import Job
from datastreams.runtime.outputs import Outputs
from datastreams.runtime.partition import Partition, Replay, Saved
from datastreams.runtime.transactions import Transactions

#: With a backlog, a transaction gathers this much. Without one it commits at once.
COMMIT_SECONDS = 0.25
COMMIT_BYTES = 8 * 2**20


class Note(msgspec.Struct, array_like=True):
    """The metadata of a committed offset."""

    position: int
    topic_id: str
    generation: int
    applied: list[int]


class Transform(InOrder):
    appetite = 5000

    def __init__(self, job: Job, partitions: Sequence[Partition], kafka: Transactions) -> None:
        self._kafka = kafka
        notes = self._resume(partitions)
        super().__init__(job, partitions)
        for partition in partitions:
            for sequence in notes.get(partition.number, ()):
                if sequence in partition.entries:
                    self.parking.remove(partition, sequence)
        if self.parking.changes:
            self.save()
        self._committed = dict(self.received)
        self._committed_at = job.clock()
        self._opened_at: float | None = None
        self._handled = 0
        self._fed = False
        self._applied: list[Replay] = []
        self.context = Context()
        self.outputs = Outputs(self.context)
        self._run = self._fuse()

    def _fuse(self) -> Callable[[Raw], None]:
        return fuse(self.job.stage, self.context, self._end)

    def _has_news(self) -> bool:
        """Whether to commit though no record has run."""
        return False

    def _is_full(self) -> bool:
        return self.outputs.bytes >= COMMIT_BYTES

    def _before_commit(self) -> None:
        """The last chance to add outputs."""

    def _after_commit(self) -> None:
        """Kafka has committed."""

    def _resume(self, partitions: Sequence[Partition]) -> dict[int, list[int]]:
        """Move on to Kafka's offsets, unless they are from before a reset or of an older topic."""
        applied, committed = {}, self._kafka.committed()
        for partition in partitions:
            offset, metadata = committed[partition.number]
            try:
                note = msgspec.json.decode(metadata, type=Note)
            except msgspec.DecodeError:
                continue
            position = partition.position
            if note.position == position.pk:
                applied[partition.number] = note.applied
            if (note.topic_id, note.generation) == (position.topic_id, position.generation):
                partition.next = max(partition.next, offset)
        return applied

    def _end(self, node: Node) -> Emit:
        assert isinstance(node, Write)
        return self.outputs.writer(node, self._kafka.limits(node.topic.name))

    def add(self, records: Sequence[Raw]) -> None:
        super().add(records)
        self._fed = True

    def step(self) -> float:
        fed, self._fed, now = self._fed, False, self.job.clock()
        if self._opened_at is None:
            self.keep_up()
            self.feed_replays()
        wait = 0.0
        if self.pending:
            wait = self.run_chunk(self.appetite)
            if not wait and self._opened_at is None:
                self._opened_at = now
        if self._opened_at is None:
            # Markers and discards move things too, but need no haste.
            self.advance()
            moved = any(p.next != self._committed[n] for n, p in self.partitions.items())
            due = moved and now >= self._committed_at + SAVE_SECONDS
            if due or self.parking.changes or self._has_news():
                self.commit()
            return wait or self.idle_wait()
        more_to_come = (fed or self.pending) and not wait
        young = now < self._opened_at + COMMIT_SECONDS and not self._is_full()
        if not (more_to_come and young):
            self.commit()
        return wait

    def process(self, chunk: list[Raw]) -> None:
        run, outputs, parking, done = self._run, self.outputs.records, self.parking, 0
        undo = self.context.undo
        for index, raw in enumerate(chunk):
            if parking.count and parking.intercepts(raw):
                continue
            outputs_before, writes_before = len(outputs), len(undo)
            try:
                run(raw)
            except USER_ERRORS as error:
                self._take_back(outputs_before, writes_before)
                self._count(done)
                parked, done = self.fail(raw, error, self.context.step), 0
                if self.gate.closed:
                    self.put_back(chunk[index + parked :])
                    break
            else:
                done += 1
                if parking.count and isinstance(raw, Replay):
                    parking.finish(raw)
                    self._applied.append(raw)
        self._count(done)

    def _take_back(self, outputs: int, writes: int) -> None:
        """Undo all after the first so many outputs and writes to stores."""
        del self.outputs.records[outputs:]
        self.outputs.forget_input()
        while len(self.context.undo) > writes:
            store, key, old = self.context.undo.pop()
            store.restore(key, old)

    def _count(self, done: int) -> None:
        self._handled += done
        self.gate.succeeded(done)
        self.parking.note_successes(self.gate.successes)

    def commit(self) -> None:
        self.advance()
        written = Counter(map(itemgetter(0), self.outputs.records))
        self._before_commit()
        changes, stats = self.parking.changes, self.job.stats
        removed, changes.removed = changes.removed, []

        def save_new_rows() -> None:
            if changes:
                self.save([Saved(p.position, self._committed[n], []) for n, p in partitions])

        partitions = self.partitions.items()
        offsets = {number: (each.next, self._note(each)) for number, each in partitions}
        self._kafka.commit(self.outputs.records, offsets, save_new_rows)
        self._committed = {number: partition.next for number, partition in partitions}
        self._committed_at, self._opened_at = self.job.clock(), None
        self.parking.changes.removed = removed
        stats.handled += self._handled
        stats.outputs.update(written)
        self.outputs.records.clear()
        self.outputs.bytes = self._handled = 0
        self._applied.clear()
        self._after_commit()
        self.keep_up()

    def _note(self, partition: Partition) -> str:
        position = partition.position
        applied = [raw.row.sequence for raw in self._applied if raw.partition() == partition.number]
        note = Note(position.pk, position.topic_id, position.generation, applied)
        return msgspec.json.encode(note).decode()

    def finish(self, keep_waiting: Callable[[], bool]) -> None:
        if self._opened_at is not None or self.parking.changes:
            self.commit()
        self.save()

    def close(self) -> None:
        self._kafka.close()
