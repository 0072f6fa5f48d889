"""All that a module in `benchmarks.rows` needs."""

from benchmarks.harness.measuring import Figures, Process, check, latency, wait
from benchmarks.harness.rows import OURS, at_least, at_most, benchmark
from benchmarks.harness.run import Run

__all__ = [
    "OURS",
    "Figures",
    "Process",
    "Run",
    "at_least",
    "at_most",
    "benchmark",
    "check",
    "latency",
    "wait",
]
