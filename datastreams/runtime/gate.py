"""Slows a stage to one record at a time while the other side seems to be down."""

import random
from collections.abc import Callable

from datastreams.dsl.pipelines import Retry
from datastreams.errors import Blocked
from datastreams.records import Raw
from datastreams.runtime import failures
from datastreams.runtime.failures import Kind
from datastreams.workers import State

#: This many failed records with no success between are taken for an outage.
SUSPECT_AFTER = 100
MAX_RETRY_AFTER = 3600


def back_off(rounds: int, cap: float) -> float:
    return min(cap, 0.25 * 2.0 ** min(rounds, 16)) * random.uniform(0.5, 1)


class Gate:
    """Open, or closed and letting one probe through now and then. Callers do the locking."""

    def __init__(self, topic: str, retry: Retry, clock: Callable[[], float]) -> None:
        self._topic = topic
        self._retry = retry
        self._clock = clock
        self.successes = 0
        self.closed = False
        self.state = State.WAITING
        self.reason = ""
        self._step = ""
        #: The other side asked for silence until then; no success cuts that short.
        self.not_before = 0.0
        self._next_probe = 0.0
        self._rounds = 0
        self._streak: set[tuple[int, int]] = set()

    @property
    def suspects_outage(self) -> bool:
        return len(self._streak) >= SUSPECT_AFTER

    def delay(self) -> float:
        """Return the seconds to wait. While closed, an answer of 0 hands out the next probe."""
        now = self._clock()
        wait = max(self.not_before, self._next_probe if self.closed else 0) - now
        if wait <= 0 and self.closed:
            self._rounds += 1
            self._next_probe = now + self._interval()
        return max(0, wait)

    def _interval(self) -> float:
        return 1 if self.suspects_outage else back_off(self._rounds, self._retry.max_outage_delay)

    def silence(self) -> float:
        """Return the seconds that are left of a `Retry-After`."""
        if self.not_before <= self._clock():
            self.not_before = 0
        return max(0, self.not_before - self._clock())

    def passed(self, sent: int, sink: str) -> None:
        """Records went through the steps, and `sent` came out and were taken by the sink."""
        if sent or (self.closed and self._step != sink):
            self.succeeded(sent or 1)
        elif self.closed:
            # The probe was filtered out before the place of the outage, so it showed nothing.
            self._rounds -= 1
            self._next_probe = 0

    def succeeded(self, count: int = 1) -> None:
        if count:
            self.successes += count
            self.closed = False
            self._streak.clear()

    def judge(self, raw: Raw, error: BaseException, step: str, seen: int) -> Kind:
        """Sort an error, and close or open accordingly.

        `seen` is what `successes` was at the record's last attempt. `DOUBTFUL` comes back only
        if nothing has succeeded since.
        """
        kind = failures.sort(error, self._retry)
        if kind is Kind.DOUBTFUL and self.successes > seen:
            kind = Kind.FAILED
        if kind is Kind.FAILED and not self.suspects_outage:
            self._streak.add((raw.partition(), raw.offset()))
        if kind in (Kind.UNAVAILABLE, Kind.DOUBTFUL):
            reason, blocked = failures.describe(error), isinstance(error, Blocked)
            place = f" The record is {self._topic}[{raw.partition()}]@{raw.offset()}." * blocked
            self._close(step, reason + place, blocked=blocked)
            if asked := getattr(error, "retry_after", 0):
                until = self._clock() + min(asked, MAX_RETRY_AFTER)
                self.not_before = max(self.not_before, until)
        elif self.suspects_outage:
            cause = failures.cause_of(error)
            self._close(step, f"{SUSPECT_AFTER} records failed in a row, the last with {cause}")
        else:
            self.closed = False
        return kind

    def _close(self, step: str, reason: str, *, blocked: bool = False) -> None:
        self.state = State.PAUSED if blocked else State.WAITING
        self._step, self.reason = step, f"{step}: {reason}"
        if not self.closed:
            self.closed, self._rounds = True, 0
            self._next_probe = self._clock() + self._interval()


class Pace:
    """Spaces records to a rate, with no bursts."""

    def __init__(self, rate: float, clock: Callable[[], float]) -> None:
        self.rate = rate
        self._clock = clock
        self._next = 0.0

    def delay(self) -> float:
        return max(0, self._next - self._clock())

    def spend(self, count: int) -> None:
        # Sleeps run late; counting from the planned time keeps the average on the rate.
        self._next = max(self._next, self._clock() - min(0.05, 0.5 / self.rate)) + count / self.rate
