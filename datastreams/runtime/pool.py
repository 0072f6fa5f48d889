"""Threads that deliver records, with one queue, or lane, for each key."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from queue import Empty, SimpleQueue
from typing import NamedTuple

from django.db import connections

from datastreams.records import Raw
from datastreams.runtime.courier import Courier, HandBack, Result
from datastreams.runtime.failures import Failure, Kind
from datastreams.runtime.gate import Gate, Pace
from datastreams.runtime.partition import Replay


class Lane:
    """At any time it is in the ready queue, with one thread, or stopped by a failure."""

    __slots__ = ("first", "key", "rest", "seen")

    def __init__(self, key: Hashable, first: Raw) -> None:
        self.key = key
        self.first = first
        self.rest: deque[Raw] | None = None
        #: The gate's successes at the first record's last attempt.
        self.seen: int | None = None


class Stopped(NamedTuple):
    """A lane whose first record must be parked. It stays still until `Pool.clear`."""

    lane: Lane
    failure: Failure


class Pool:
    def __init__(
        self,
        name: str,
        threads: int,
        make_courier: Callable[[Callable[[int], None]], Courier],
        gate: Gate,
        pace: Pace | None,
        leased: Callable[[], bool],
    ) -> None:
        self._name, self._size, self._make_courier = name, threads, make_courier
        self._gate, self._pace, self._leased = gate, pace, leased
        self._threads: list[threading.Thread] = []
        self._lanes: dict[Hashable, Lane] = {}
        self._ready: SimpleQueue[Lane | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._probe_turn = threading.Lock()
        self._call_turn = threading.Lock()
        self._stopping = threading.Event()
        #: Finished records and stopped lanes, in the order that they came about.
        self.outcomes: deque[Raw | Stopped] = deque()
        #: Set once `wake_at` outcomes have gathered, or a lane has stopped.
        self.progress = threading.Event()
        self.wake_at = 1
        self.sent = 0
        #: What ended a thread, whose lane would otherwise wait for ever.
        self.crash: BaseException | None = None

    def submit(self, records: Iterable[Raw]) -> None:
        lanes, put = self._lanes, self._ready.put
        with self._lock:
            for raw in records:
                name = raw.key()
                key = id(raw) if name is None else (raw.partition(), name)
                if (lane := lanes.get(key)) is None:
                    lane = lanes[key] = Lane(key, raw)
                    put(lane)
                elif lane.rest is None:
                    lane.rest = deque((raw,))
                else:
                    lane.rest.append(raw)
        while len(self._threads) < min(self._size, len(lanes)):
            name_ = f"{self._name}-{len(self._threads)}"
            self._threads.append(threading.Thread(target=self._work, name=name_, daemon=True))
            self._threads[-1].start()

    def clear(self, lane: Lane) -> list[Raw]:
        """Remove a stopped lane, and return the records that were behind the first."""
        with self._lock:
            del self._lanes[lane.key]
        return list(lane.rest or ())

    def stop(self) -> None:
        """Start no more calls."""
        self._stopping.set()
        for _ in self._threads:
            self._ready.put(None)

    def join(self, keep_waiting: Callable[[], bool]) -> None:
        for thread in self._threads:
            while thread.is_alive() and keep_waiting():
                thread.join(0.05)

    def run_here(self) -> bool:
        """With no threads: deliver one batch, if one is due."""
        if self._ready.empty() or self._gate.delay():
            return False
        self._deliver(self._make_courier(lambda _: None), self._ready.get())
        return True

    def _work(self) -> None:
        courier, gate = self._make_courier(self._before_call), self._gate
        databases = connections.all()
        try:
            while (lane := self._ready.get()) and not self._stopping.is_set():
                if gate.closed:
                    self._await_probe()
                self._deliver(courier, lane)
                for database in databases:
                    if database.connection is not None:
                        database.close_if_unusable_or_obsolete()
        except HandBack:
            pass
        except BaseException as error:
            self.crash = error
        finally:
            connections.close_all()

    def _sleep(self, seconds: float) -> None:
        if self._stopping.wait(min(seconds, 0.05)):
            raise HandBack

    def _await_probe(self) -> None:
        with self._probe_turn:
            while True:
                with self._lock:
                    wait = self._gate.delay()
                if not wait:
                    return
                self._sleep(wait)

    def _before_call(self, count: int) -> None:
        gate, pace = self._gate, self._pace
        if pace or gate.not_before or not self._leased():
            with self._call_turn:
                while wait := max(gate.silence(), pace.delay() if pace else 0, not self._leased()):
                    self._sleep(wait)
                if pace:
                    pace.spend(count)
        if self._stopping.is_set():
            raise HandBack

    def _deliver(self, courier: Courier, first: Lane | None) -> None:
        assert first is not None
        gate, batch = self._gate, [first]
        if courier.batch_size > 1 and not gate.closed:
            with self._lock:
                while len(batch) < courier.batch_size and (lane := self._take_ready()):
                    batch.append(lane)
        seen = gate.successes
        results = courier.deliver([lane.first for lane in batch])
        with self._lock:
            for lane, result in zip(batch, results, strict=True):
                if isinstance(result, int):
                    self._succeed(lane, result, courier.label)
            for lane, result in zip(batch, results, strict=True):
                if not isinstance(result, int):
                    self._fail(lane, result, seen)
        if len(self.outcomes) >= self.wake_at and not self.progress.is_set():
            self.progress.set()

    def _take_ready(self) -> Lane | None:
        try:
            lane = self._ready.get_nowait()
        except Empty:
            return None
        if lane is None:
            self._ready.put(None)
        return lane

    def _succeed(self, lane: Lane, sent: int, sink: str) -> None:
        self._gate.passed(sent, sink)
        self.sent += sent
        self.outcomes.append(lane.first)
        if lane.rest:
            lane.first, lane.seen = lane.rest.popleft(), None
            self._ready.put(lane)
        else:
            del self._lanes[lane.key]

    def _fail(self, lane: Lane, result: Result, started: int) -> None:
        assert not isinstance(result, int)
        raw, (error, step) = lane.first, result
        if lane.seen is None:
            lane.seen = raw.seen if isinstance(raw, Replay) else started
        kind = self._gate.judge(raw, error, step, lane.seen)
        if kind in (Kind.UNAVAILABLE, Kind.DOUBTFUL):
            self._ready.put(lane)
        else:
            self.outcomes.append(Stopped(lane, Failure.of(error, kind, step, self._gate.successes)))
            self.progress.set()
