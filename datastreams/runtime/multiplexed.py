"""A pool for `HttpSink`, in which no thread waits for an answer.

Threads that each wait on a socket spend most of their CPU handing the interpreter's lock around.
Here one thread carries every call, and one more usually runs all the Python between them. The
rest wake only while that one is held up, so a step may block just as it may in any pool.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, cast

from django.db import connections

from datastreams.records import Raw
from datastreams.runtime.courier import Courier, HandBack, Result
from datastreams.runtime.failures import USER_ERRORS
from datastreams.runtime.gate import Gate, Pace
from datastreams.runtime.pool import Lane, Pool
from datastreams.sinks.http import HttpSink
from datastreams.sinks.http_wire import Exchange, Wire

#: Work that waits while none has begun for this many seconds gets another thread.
HELD_UP = 0.002
#: A thread makes way after preparing this many calls, which are sent while it prepares the next.
GROUP = 16

type Task = Exchange[None]


class HttpCourier(Courier):
    _sink: HttpSink[Any, Any]

    def exchange(self, raw: Raw) -> Exchange[Result]:
        """Once it has yielded, another thread may go on with it."""
        try:
            records = self._maker.records(raw)
        except USER_ERRORS as error:
            return error, self._maker.context.step
        try:
            for record in records:
                self._before_call(1)
                yield from self._sink.exchange(record)
        except USER_ERRORS as error:
            return error, self.label
        return len(records)


class MultiplexedPool(Pool):
    """At most `threads` records are under way at once, each as a task of an `HttpCourier`."""

    def __init__(
        self,
        name: str,
        threads: int,
        make_courier: Callable[[Callable[[int], None]], Courier],
        gate: Gate,
        pace: Pace | None,
        leased: Callable[[], bool],
    ) -> None:
        super().__init__(name, threads, make_courier, gate, pace, leased)
        self._wire: Wire[Task] = Wire(threads)
        self._answered: deque[tuple[Task, int]] = deque()
        self._tasks = 0
        #: A lock for each thread that sleeps. The last to lie down is woken first.
        self._asleep: list[threading.Lock] = []
        self._began = 0.0
        threading.Thread(target=self._carry_calls, name=f"{name}-calls", daemon=True).start()

    def submit(self, records: Iterable[Raw]) -> None:
        super().submit(records)
        self._wire.ring()

    def stop(self) -> None:
        super().stop()
        self._wire.ring()

    def _over(self) -> bool:
        return self.crash is not None or (self._stopping.is_set() and not self._tasks)

    def _carry_calls(self) -> None:
        try:
            while not self._over():
                self._wire.take_added()
                if len(self._asleep) == len(self._threads) or self._held_up():
                    self._wake_one()
                # A thread that is at work may be held up at any moment, with calls left unsent.
                at_work = len(self._asleep) < len(self._threads)
                watch = at_work and (self._answered or self._may_begin() or not self._held_up())
                patience = HELD_UP if watch else 0.05 if self._tasks else 60
                self._answered.extend(self._wire.turn(patience))
        except BaseException as error:
            self.crash = error
        finally:
            self._wire.close()
            with self._lock:
                while self._asleep:
                    self._asleep.pop().release()

    def _held_up(self) -> bool:
        return time.monotonic() - self._began > HELD_UP

    def _may_begin(self) -> bool:
        return self._tasks < self._size and not (self._ready.empty() or self._stopping.is_set())

    def _wake_one(self) -> None:
        with self._lock:
            if self._asleep and (self._answered or self._may_begin()):
                self._began = time.monotonic()
                self._asleep.pop().release()

    def _take(self, courier: HttpCourier, bed: threading.Lock) -> tuple[Task, Any] | None:
        """Return a task and what to send it, sleeping until there is one, or None at the end."""
        while True:
            with self._lock:
                if len(self._wire.added) < GROUP:
                    if self._may_begin() and (lane := self._take_ready()):
                        self._tasks += 1
                        return self._task(courier, lane), None
                    if self._answered:
                        return self._answered.popleft()
                if not (over := self._over()):
                    self._asleep.append(bed)
            self._wire.ring()
            if over:
                return None
            bed.acquire()

    def _work(self) -> None:
        try:
            self._serve(cast(HttpCourier, self._make_courier(self._before_call)))
        except BaseException as error:
            self.crash = error
        finally:
            connections.close_all()

    def _serve(self, courier: HttpCourier) -> None:
        bed, databases = threading.Lock(), connections.all()
        bed.acquire()
        while taken := self._take(courier, bed):
            task, code = taken
            began = self._began = time.monotonic()
            try:
                self._wire.add(task.send(code), task)
            except StopIteration, HandBack:
                with self._lock:
                    self._tasks -= 1
            if time.monotonic() - began > HELD_UP:
                self._wire.ring()
                self._wake_one()
            for database in databases:
                if database.connection is not None:
                    database.close_if_unusable_or_obsolete()

    def _task(self, courier: HttpCourier, lane: Lane) -> Task:
        if self._gate.closed:
            self._await_probe()
        seen = self._gate.successes
        result = yield from courier.exchange(lane.first)
        with self._lock:
            if isinstance(result, int):
                self._succeed(lane, result, courier.label)
            else:
                self._fail(lane, result, seen)
        if len(self.outcomes) >= self.wake_at and not self.progress.is_set():
            self.progress.set()
