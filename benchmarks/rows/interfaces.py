"""What a developer waits for: the commands and the test driver."""

import statistics
import time

from benchmarks.harness import OURS, Figures, Run, benchmark, check


def commands(run: Run) -> Figures:
    def seconds(command: str) -> float:
        began = time.perf_counter()
        check(run.command(*command.split()).returncode == 0, f"`{command}` failed.")
        return time.perf_counter() - began

    return {
        f"`{command}`, s": statistics.median(seconds(command) for _ in range(run.size))
        for command in ("--help", "status", "dlt list", "describe payments")
    }


benchmark("commands", "A command, from start to end", size=1, sides={OURS: commands})
