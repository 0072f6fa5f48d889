"""Deletes for rows that went without one: by TRUNCATE, or while changes were being missed.

The topic itself says which rows its readers hold. They are gathered on disk, not in memory.
"""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from datastreams.kafka import clients, cluster
from datastreams.records import ID_HEADER
from datastreams.sources.capture.options import BUFFER_BYTES
from datastreams.sources.capture.topic import NAME
from datastreams.sources.capture.tracked import Tracked
from datastreams.sources.capture.writer import Writer


class Sweep:
    """Make one at the moment from which the topic will name every row of the table anew."""

    def __init__(self, tracked: Tracked, writer: Writer, tick: Callable[[], None]) -> None:
        self._tracked, self._writer, self._tick = tracked, writer, tick
        self._topic = tracked.topic.name
        self._info = tracked.topic.ensure()
        self._ends = self._offsets("uncommitted")
        known = tracked.memory.whole_from if tracked.memory.topic_id == self._info.id else []
        needed = dict.fromkeys(self._ends, 0) | dict(enumerate(known))
        self._starts = {n: max(first, needed[n]) for n, first in self._offsets("earliest").items()}
        #: False if Kafka no longer has some of the records that readers were sent.
        self.complete = self._starts == needed and tracked.memory.topic_id == self._info.id

    def _offsets(self, at: Any) -> dict[int, int]:
        return cluster.offsets(self._topic, range(self._info.partitions), at)

    def after_truncate(self, source: dict[str, Any]) -> None:
        # After a crash the topic may hold later changes already. TRUNCATE's lock orders them all.
        self._run(source, str(source["lsn"]), lambda _, lsn: lsn < source["lsn"])

    def after_backfill(self, now_ms: int) -> None:
        self._run(
            {
                "ts_ms": now_ms,
                "ts_us": now_ms * 10**3,
                "ts_ns": now_ms * 10**6,
                "snapshot": "false",
            },
            self._tracked.memory.backfill,
            lambda message, _: message.offset() < self._ends[message.partition()],
        )

    def _run(self, source: dict[str, Any], cause: str, gone: Callable[[Any, int], bool]) -> None:
        if self._starts != self._ends:
            with contextlib.closing(sqlite3.connect("")) as rows:
                rows.execute("CREATE TABLE gone (key BLOB PRIMARY KEY, change BLOB)")
                for message in self._read():
                    change = _held(message)
                    # Rows from another writer, such as Kafka Connect, are not this table's.
                    ours = change and change.source.name.startswith(NAME)
                    if change and ours and gone(message, change.source.lsn or 0):
                        rows.execute(
                            "REPLACE INTO gone VALUES (?, ?)", (message.key(), message.value())
                        )
                    else:
                        rows.execute("DELETE FROM gone WHERE key = ?", (message.key(),))
                self._delete(rows.execute("SELECT * FROM gone ORDER BY rowid"), source, cause)
        whole_from = [self._ends[number] for number in sorted(self._ends)]
        self._tracked.remember(whole_from=whole_from, topic_id=self._info.id)

    def _read(self) -> Iterator[Message]:
        ends = self._offsets("uncommitted")
        unread = {number for number, end in ends.items() if self._starts[number] < end}
        with contextlib.closing(
            clients.consumer("capture-sweep", {"fetch.wait.max.ms": 50})
        ) as consumer:
            consumer.assign([TopicPartition(self._topic, n, self._starts[n]) for n in unread])
            while unread:
                self._tick()
                if (message := consumer.poll(0.2)) is None:
                    continue
                if (error := message.error()) is None:
                    yield message
                elif error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                elif (message.offset() or 0) >= ends[message.partition() or 0]:
                    unread.discard(message.partition() or 0)

    def _delete(self, rows: sqlite3.Cursor, source: dict[str, Any], cause: str) -> None:
        queued = 0
        for key, value in rows:
            last = msgspec.json.decode(value)
            delete = {"before": last["after"], "after": None, "source": last["source"] | source}
            line = msgspec.json.encode(last | delete | {"op": "d"})
            identity = f"{self._topic} d {cause} ".encode() + key
            self._writer.produce(self._topic, line, key, headers=[(ID_HEADER, identity)])
            self._writer.produce(self._topic, None, key)
            if (queued := queued + len(line)) > BUFFER_BYTES:
                self._writer.commit()
                self._tick()
                queued = 0
        self._writer.commit()


class _Source(msgspec.Struct):
    name: str = ""
    lsn: int | None = None


class _Held(msgspec.Struct):
    after: dict[str, msgspec.Raw]
    source: _Source


def _held(message: Message) -> _Held | None:
    """Return None for a delete, and for anything else that leaves no row behind."""
    try:
        return msgspec.json.decode(message.value() or b"", type=_Held) if message.key() else None
    except msgspec.DecodeError:
        return None
