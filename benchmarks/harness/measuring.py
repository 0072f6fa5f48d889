"""Takes figures from a running process."""

import contextlib
import re
import socket
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import psutil

from tests.support import deployment

#: "rate" is records a second, "cpu" µs per record, "p50" and "p99" ms, and "memory" peak MB.
#: Any other name is printed as it is, so it should end in its unit: "slowest page, ms".
type Figures = dict[str, float]

WARM_UP = 0.2
PATIENCE = 60


class WrongResult(Exception):
    """A run lost, changed or reordered something, or never finished. Its figures do not count."""


def check(right: object, otherwise: str) -> None:
    if not right:
        raise WrongResult(otherwise)


def wait[T](done: Callable[[], T], timeout: float = 300, every: float = 0.02) -> T:
    """Return the first truthy result of `done`."""
    deadline = time.monotonic() + timeout
    while not (result := done()):
        check(time.monotonic() < deadline, f"Still waiting after {timeout} s.")
        time.sleep(every)
    return result


def latency(seconds: Sequence[float]) -> Figures:
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return {"p50": cuts[49] * 1000, "p99": cuts[98] * 1000}


class Process(deployment.Process):
    """Its figures sum the process and its children."""

    #: The part of the records that `drain` does not time.
    warm_up = WARM_UP

    def _family(self) -> list[psutil.Process]:
        self.check_running()
        parent = psutil.Process(self.pid)
        return [parent, *parent.children(recursive=True)]

    def check_running(self) -> None:
        check(self.popen.poll() is None, f"The process ended with status {self.popen.returncode}.")

    def is_listening(self) -> bool:
        self.check_running()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def cpu(self) -> float:
        """Return the seconds of CPU used so far."""
        return sum(sum(member.cpu_times()[:2]) for member in self._family())

    def memory(self) -> float:
        """Return the peak resident MB, by the kernel's count: sampling would miss a short peak."""
        status = "".join(Path(f"/proc/{one.pid}/status").read_text() for one in self._family())
        return sum(map(int, re.findall(r"VmHWM:\s*(\d+)", status))) / 1024

    def figures(self, records: int, seconds: float, cpu: float) -> Figures:
        return {"rate": records / seconds, "cpu": cpu / records * 1e6, "memory": self.memory()}

    @contextlib.contextmanager
    def measure(self, records: int) -> Iterator[Figures]:
        """Yield a dict that gets the rate, CPU and memory when the block ends."""
        figures: Figures = {}
        cpu, began = self.cpu(), time.perf_counter()
        yield figures
        figures |= self.figures(records, time.perf_counter() - began, self.cpu() - cpu)

    def reach(self, progress: Callable[[], int], goal: float, every: float = 0.02) -> int:
        """Return `progress()` once it is at the goal. Gives up if it stands still."""
        seen, moved = 0, time.monotonic()
        while (done := progress()) < goal:
            self.check_running()
            if done != seen:
                seen, moved = done, time.monotonic()
            check(time.monotonic() - moved < PATIENCE, f"Stuck at {done:,} of {goal:,.0f}.")
            time.sleep(every)
        return done

    def drain(self, progress: Callable[[], int], total: int, every: float = 0.02) -> Figures:
        """Measure from the end of the warm-up until `progress()` reaches `total`."""
        warm = self.reach(progress, total * self.warm_up, every)
        check(warm < total, "It was done before the warm-up was seen to end: raise --scale.")
        with self.measure(total - warm) as figures:
            self.reach(progress, total, every)
        return figures
