"""The local copy of a store, in SQLite. The changelog is the truth, so any doubt wipes it.

SQLite rather than LMDB: a mapped file counts as the process's memory, and grows with the state.
"""

import contextlib
import itertools
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from datastreams.conf import conf
from datastreams.errors import Unavailable

PAGE = 256
#: Changelogs keep their tombstones this long. An older copy could have missed one.
TOMBSTONE_DAYS = 7

_SETUP = """
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -8192; PRAGMA journal_size_limit = 33554432;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS state (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS checkpoint (part INTEGER PRIMARY KEY, topic_id, next, at);
    COMMIT;
"""


def prefix(partition: int) -> bytes:
    """One file has all partitions, each under its own prefix."""
    return partition.to_bytes(2)


def _folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(conf().state_dir or cache / "datastreams" / "state")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


class Disk:
    """One thread at a time. Every call raises `Unavailable` if the file fails."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.broken: Unavailable | None = None
        self._db = sqlite3.connect(path or ":memory:", timeout=0, check_same_thread=False)
        try:
            self._db.executescript(_SETUP)
            self._empty = not self._db.execute("SELECT 1 FROM state LIMIT 1").fetchone()
        except sqlite3.Error:
            self._db.close()
            raise
        self._execute = self._db.cursor().execute

    @classmethod
    def open(cls, name: str) -> Disk:
        """Processes that share a folder each take the first file that no other has open."""
        for number in itertools.count():
            path = _folder() / f"{name}.{number}.db"
            try:
                return cls(path)
            except sqlite3.Error as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise _failed(path, error) from error
        raise AssertionError

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._db:
                yield
        except sqlite3.Error as error:
            raise self._fail(error) from error

    def _fail(self, error: sqlite3.Error) -> Unavailable:
        self.broken = _failed(self._path, error)
        return self.broken

    def get(self, key: bytes) -> bytes | None:
        if self._empty:
            return None
        try:
            row = self._execute("SELECT value FROM state WHERE key = ?", (key,)).fetchone()
        except sqlite3.Error as error:
            raise self._fail(error) from error
        return None if row is None else row[0]

    def page(self, start: bytes, end: bytes) -> list[tuple[bytes, bytes]]:
        """Return the first `PAGE` entries from `start` up to `end`."""
        if self._empty:
            return []
        try:
            query = "SELECT key, value FROM state WHERE key >= ? AND key < ? LIMIT 256"
            return self._execute(query, (start, end)).fetchall()
        except sqlite3.Error as error:
            raise self._fail(error) from error

    def write(
        self, entries: Mapping[bytes, bytes | None], topic_id: str, offsets: Mapping[int, int]
    ) -> None:
        """Save entries (None deletes) together with the changelog offsets that they reach."""
        keys = sorted(entries)
        with self._guarded():
            self._many(
                "DELETE FROM state WHERE key IN (VALUES {})",
                1,
                [key for key in keys if entries[key] is None],
            )
            self._many(
                "INSERT OR REPLACE INTO state VALUES {}",
                2,
                [
                    part
                    for key in keys
                    if (value := entries[key]) is not None
                    for part in (key, value)
                ],
            )
            self._db.executemany(
                "INSERT OR REPLACE INTO checkpoint VALUES (?, ?, ?, ?)",
                [(number, topic_id, offset, time.time()) for number, offset in offsets.items()],
            )
        self._empty = self._empty and not entries

    def _many(self, statement: str, width: int, values: list[bytes]) -> None:
        # Each statement gives up the GIL and waits for it again, so each takes many rows.
        row, done = f"({','.join('?' * width)})", 0
        for rows in (1024, 32, 1):
            text, size = statement.format(",".join([row] * rows)), rows * width
            while done + size <= len(values):
                self._execute(text, values[done : done + size])
                done += size

    def resume(self, topic_id: str, partitions: Iterable[int]) -> dict[int, int]:
        """Return the changelog offset to go on from. A partition that is not sound starts empty."""
        oldest = time.time() - (TOMBSTONE_DAYS - 1) * 86_400
        with self._guarded():
            query = "SELECT part, next FROM checkpoint WHERE topic_id = ? AND at > ?"
            sound = dict(self._execute(query, (topic_id, oldest)).fetchall())
            for number in set(partitions) - set(sound):
                bounds = (prefix(number), prefix(number + 1))
                self._execute("DELETE FROM state WHERE key >= ? AND key < ?", bounds)
                self._execute("DELETE FROM checkpoint WHERE part = ?", (number,))
        return {number: sound.get(number, 0) for number in partitions}

    def size(self) -> int:
        """In bytes."""
        with self._guarded():
            query = """SELECT (page_count - freelist_count) * page_size
                FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
            return int(self._execute(query).fetchone()[0])

    def close(self) -> None:
        with contextlib.suppress(sqlite3.Error):
            self._db.close()


def _failed(path: Path | None, error: sqlite3.Error) -> Unavailable:
    if path and error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        for each in (path, path.with_suffix(".db-wal")):
            each.unlink(missing_ok=True)
    return Unavailable(f"The state file {path} cannot be used: {error}.")
