"""A stage's stores through one assignment: restored, logged with each commit, then saved."""

from collections.abc import Collection
from functools import partial
from typing import Any

from datastreams.dsl.graph import Context
from datastreams.runtime.job import Job
from datastreams.runtime.transactions import Output, Transactions
from datastreams.state.changelog import Restore
from datastreams.state.store import Store

#: Changes gather in memory up to either limit. A restart reads them back from the changelog.
CACHE_BYTES = 32 * 2**20
WRITE_SECONDS = 30.0


class Stores:
    def __init__(
        self, job: Job, kafka: Transactions, context: Context, numbers: Collection[int]
    ) -> None:
        self._job, self._kafka, self._context, self._numbers = job, kafka, context, numbers
        self._changelogs: dict[Store, str] = {}
        self._ids: dict[Store, str] = {}
        self._restores: list[Restore] = []
        self._sizes: dict[Store, int] = {}
        #: The changelogs' ends from before this commit, if the files are to be written after it.
        self._ends: dict[Store, dict[int, int]] = {}
        self._written_at = job.clock()

    def open(self) -> None:
        """Call it once no earlier owner's transaction can commit."""
        for spec in self._job.stage.stores:
            store = Store(self._kafka.disk(spec.changelog), self._context)
            self._context.stores[spec.name], self._changelogs[store] = store, spec.changelog
            self._ids[store] = self._kafka.topic_id(spec.changelog)
            reader = partial(self._kafka.reader, spec.changelog)
            self._restores.append(Restore(store.disk, self._ids[store], self._end(store), reader))
            self._sizes[store] = store.disk.size()

    def _end(self, store: Store) -> dict[int, int]:
        ends = self._kafka.ends(self._changelogs[store], "uncommitted")
        return {number: ends[number] for number in self._numbers}

    def restore(self) -> bool:
        """Restore a little. Return True once all is restored."""
        for store, restore in zip(self._changelogs, self._restores, strict=True):
            if restore.left:
                restore.step()
                if not restore.left:
                    restore.close()
                    self._sizes[store] = store.disk.size()
                return False
        return True

    def progress(self) -> dict[str, int]:
        total = sum(restore.total for restore in self._restores)
        return {"done": total - sum(restore.left for restore in self._restores), "total": total}

    def sizes(self) -> dict[str, Any]:
        stores = self._context.stores.items()
        return {name: {"bytes": max(self._sizes[each], each.bytes)} for name, each in stores}

    def check(self) -> None:
        for store in self._changelogs:
            if store.disk.broken:
                raise store.disk.broken

    @property
    def unwritten(self) -> bool:
        return any(store.unwritten for store in self._changelogs)

    @property
    def full(self) -> bool:
        return sum(store.bytes for store in self._changelogs) >= CACHE_BYTES

    def log(self, outputs: list[Output], *, last: bool) -> None:
        """Add the changes since the last commit to its outputs: each key once."""
        before: dict[Store, dict[bytes, bytes | None]] = {store: {} for store in self._changelogs}
        for store, key, old in reversed(self._context.undo):
            before[store][key] = old
        self._context.undo.clear()
        for store, topic in self._changelogs.items():
            outputs += [
                (topic, value, key[2:], key[0] << 8 | key[1], None)
                for key, value in store.changes(before[store])
            ]
        due = last or self._job.clock() >= self._written_at + WRITE_SECONDS
        if self.full or (due and self.unwritten):
            # Asked before the commit: its success then proves that no other owner had written.
            self._ends = {store: self._end(store) for store in self._changelogs}

    def committed(self) -> None:
        if self._ends:
            forget = self.full
            for store, ends in self._ends.items():
                store.write(self._ids[store], ends, forget=forget)
                self._sizes[store] = store.disk.size()
            self._ends, self._written_at = {}, self._job.clock()

    def close(self) -> None:
        for restore in self._restores:
            restore.close()
        for store in self._changelogs:
            store.disk.close()
