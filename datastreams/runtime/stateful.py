"""The transform stage with state, timers and stream time."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

import msgspec

from datastreams.dsl.graph import Emit, Read
from datastreams.dsl.internal import TIMER, Frame, InternalTopic
from datastreams.formats.debezium import Debezium
from datastreams.records import Raw
from datastreams.runtime.failures import USER_ERRORS
from datastreams.runtime.fuse import fuse
from datastreams.runtime.job import Job
from datastreams.runtime.partition import Partition
from datastreams.runtime.stores import Stores
from datastreams.runtime.timekeeper import Timekeeper
from datastreams.runtime.transactions import Transactions
from datastreams.runtime.transform import COMMIT_BYTES, Transform
from datastreams.state.disk import prefix
from datastreams.state.time import MAX_AHEAD
from datastreams.state.timers import Timer, Timers
from datastreams.workers import State

#: One transaction fires timers for about this long, and leaves the rest to the next.
FIRING_SECONDS = 0.25
WALL_TIMER_SECONDS = 0.2


class StatefulTransform(Transform):
    def __init__(self, job: Job, partitions: Sequence[Partition], kafka: Transactions) -> None:
        self._restoring, self._firing, self._last = True, False, False
        self._prefixes = {partition.number: prefix(partition.number) for partition in partitions}
        super().__init__(job, partitions, kafka)

    def _fuse(self) -> Callable[[Raw], None]:
        self.stores = Stores(self.job, self._kafka, self.context, self.partitions)
        try:
            self.stores.open()
            self.time = Timekeeper(self.job, self._kafka, self.context, self.partitions)
            return fuse(self.job.stage, self.context, self._end, self._start)
        except BaseException:
            self.stores.close()
            raise

    def _start(self, node: Read, emit: Emit) -> Emit:
        """Tell the steps the record's partition and time."""
        context, prefixes, clocks = self.context, self._prefixes, self.time.clocks

        def from_internal(key: str, frame: Frame) -> None:
            number = context.raw.partition()
            context.prefix, context.stream_time = prefixes[number], clocks[number].time
            context.time = frame.time
            if frame.side == TIMER:
                self._fire_again(key, frame)
            else:
                emit(key, frame)

        if isinstance(node.topic, InternalTopic):
            return from_internal
        timed, watches = node in self.job.stage.timed_reads, self.time.watches
        time_of, captured = node.time, isinstance(node.topic.value, Debezium)

        def from_source(key: Any, value: Any) -> None:
            number = context.raw.partition()
            context.prefix = prefixes[number]
            if timed:
                if time_of and value is not None:
                    context.step = "time"
                    time = round(datetime.timestamp(time_of(value)) * 1000)
                else:
                    time = (captured and value.source.ts_ms) or context.raw.timestamp()[1]
                context.time = time
                # A delete has no time of its own among values that do.
                if time <= context.now + MAX_AHEAD and not (time_of and value is None):
                    watches[number].see(time)
            emit(key, value)

        return from_source

    def add(self, records: Sequence[Raw]) -> None:
        super().add(records)
        if isinstance(self.job.stage.topic, InternalTopic):
            self.time.unread += [raw for raw in records if raw.key() is None]
            self.pending = [raw for raw in self.pending if raw.key() is not None]

    def has_room(self) -> bool:
        return not (self._restoring or self._firing) and super().has_room()

    def step(self) -> float:
        self.stores.check()
        self.context.now = round(self.job.wall() * 1000)
        if self._restoring:
            self.keep_up()
            if self.stores.restore():
                self._restoring = False
                self.time.load()
                self.commit()  # for the timers that are due, and the first marks
            return 0
        if self._firing:
            self.commit()
            return 0
        wait = super().step()
        if self._firing:
            return 0
        has_wall_timers = any(timers.clock == "wall" for timers in self.context.timers)
        return min(wait, WALL_TIMER_SECONDS) if has_wall_timers else wait

    def _has_news(self) -> bool:
        unread = self.time.unread and not self.pending
        return bool(unread) or self.time.has_news or self._wall_timer_is_due()

    def _is_full(self) -> bool:
        return super()._is_full() or self.stores.full

    def _wall_timer_is_due(self) -> bool:
        for timers in self.context.timers:
            for number in self.partitions if timers.clock == "wall" else ():
                self.context.prefix = self._prefixes[number]
                if next(timers.due(self.context.now), None):
                    return True
        return False

    def _before_commit(self) -> None:
        if not self._firing:
            self.time.advance()
        self._firing = not self._fire_timers()
        if not self._firing:  # a mark says that all before it has been sent
            self.time.send(self.outputs.records)
        self.stores.log(self.outputs.records, last=self._last)

    def _after_commit(self) -> None:
        self.stores.committed()

    def _fire_timers(self) -> bool:
        """Return False if some are left."""
        context, deadline = self.context, self.job.clock() + FIRING_SECONDS
        for number in self.partitions:
            context.prefix = self._prefixes[number]
            for expiry in context.expiries:
                expiry.save()
        for number, clock in self.time.clocks.items():
            context.prefix, context.stream_time = self._prefixes[number], clock.time
            now = {"stream": clock.time, "wall": context.now, "merge": self.time.merge_time[number]}
            for timers in (*context.timers, *(expiry.timers for expiry in context.expiries)):
                # A timer may set another that is due already.
                while self._fire_due(timers, now[timers.clock], number, deadline):
                    if self._is_spent(deadline):
                        return False
        return True

    def _is_spent(self, deadline: float) -> bool:
        return self.job.clock() > deadline or self.outputs.bytes >= COMMIT_BYTES or self.stores.full

    def _fire_due(self, timers: Timers, now: int, number: int, deadline: float) -> bool:
        """Return whether any was due."""
        fired = False
        for timer in timers.due(now):
            fired = True
            timers.cancel(timer.at, timer.key, timer.tag)
            marks = len(self.outputs.records), len(self.context.undo)
            try:
                timers.fire(timer)
            except USER_ERRORS:
                self.stores.check()
                self._take_back(*marks)
                self._send_to_self(timers, timer, number)
            if self._is_spent(deadline):
                break
        return fired

    def _send_to_self(self, timers: Timers, timer: Timer, number: int) -> None:
        """A timer that raised becomes a record, so that it retries and parks as any other."""
        value = msgspec.Raw(msgspec.json.encode((timer.tag, timer.payload)))
        frame = msgspec.json.encode(Frame(timer.at, TIMER, timers.name, value))
        topic = self.job.stage.topic.name
        self.outputs.records.append((topic, frame, timer.key.encode(), number, None))

    def _fire_again(self, key: str, frame: Frame) -> None:
        tag, payload = msgspec.json.decode(frame.value, type=tuple[bytes, bytes])
        [timers] = (each for each in self.context.timers if each.name == frame.row)
        timers.fire(Timer(frame.time, key, tag, payload))

    def status(self) -> tuple[State, str]:
        if self._restoring and self.stores.progress()["total"]:
            return State.RESTORING, "It is reading its state back from the changelog."
        return super().status()

    def detail(self) -> dict[str, Any]:
        restore = {"restore": self.stores.progress()} if self._restoring else {}
        return super().detail() | {"stores": self.stores.sizes()} | restore

    def finish(self, keep_waiting: Callable[[], bool]) -> None:
        if not self._restoring:
            self._last = True
            if self.stores.unwritten:
                self.commit()
            super().finish(keep_waiting)

    def close(self) -> None:
        super().close()
        self.stores.close()
