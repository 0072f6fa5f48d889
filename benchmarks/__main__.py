"""`python -m benchmarks [NAME...]` starts its own services, runs the benchmarks, prints tables."""

import argparse
import compileall
import gc
import os
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.markdown import Markdown

from benchmarks.harness import Run, report
from benchmarks.harness.rows import Benchmark, discover
from tests.support.deployment import ROOT
from tests.support.services import Services

# Unlike the tests' services, these flush to disk and have the optimising compiler.
STACK = {
    "postgres": {"fsync": "on", "shared_buffers": "512MB", "max_wal_size": "8GB"},
    "kafka": {"log.segment.delete.delay.ms": "0"},
    "java_options": ["-XX:+UseParallelGC", "-Xms768m"],
}


def parse(rows: dict[str, Benchmark]) -> argparse.Namespace:
    listing = "\n".join(f"  {row.name:22}{row.title}" for row in rows.values())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        epilog=f"benchmarks:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", choices=rows, metavar="NAME", help="default: all")
    add("--scale", type=float, default=1, help="multiplies every size (default: 1)")
    add("--runs", type=int, default=3, help="runs of each side, in turn (default: 3)")
    add("--side", action="append", help="run only the sides of this name; may be repeated")
    add(
        "--save",
        action=argparse.BooleanOptionalAction,
        help="update results.json and docs/performance.md (default: at full scale)",
    )
    add("--report", action="store_true", help="run nothing: show and write up the saved results")
    options = parser.parse_args()
    if options.scale <= 0 or options.runs < 1:
        parser.error("--scale and --runs must be above zero")
    options.rows = {name: rows[name] for name in options.names} or rows
    known = {side for row in options.rows.values() for side in row.sides}
    if unknown := set(options.side or ()) - known:
        parser.error(f"no side is named {unknown.pop()!r}; there are {', '.join(sorted(known))}")
    if options.save is None:
        options.save = options.scale >= 1
    return options


def measure(
    row: Benchmark, sides: Sequence[str], scale: float, runs: int, directory: Path
) -> dict[str, report.Measured]:
    """Run the sides in turn. One that fails is reported, and left out of the result."""
    sizes = {side: max(1, round(row.size * scale * row.shares.get(side, 1))) for side in sides}
    results = {side: report.measured(size) for side, size in sizes.items()}
    for _ in range(runs):
        for side in list(results):
            gc.collect()
            began, run = time.monotonic(), Run(directory, sizes[side])
            try:
                figures = row.sides[side](run)
            except BaseException as error:
                print(f"{row.name}, {side}: FAILED", run.finish(), sep="\n", file=sys.stderr)
                if not isinstance(error, Exception):
                    raise
                traceback.print_exc()
                del results[side]
                continue
            run.finish()
            results[side]["runs"].append({name: round(one, 3) for name, one in figures.items()})
            shown = ", ".join(f"{name} {report.number(one)}" for name, one in figures.items())
            took = time.monotonic() - began
            print(f"{row.name}, {side}: {shown} ({took:.0f} s)", file=sys.stderr)
    return results


def show(rows: dict[str, Benchmark], results: report.Results) -> None:
    console = Console(width=None if sys.stdout.isatty() else 150)
    for table in (report.figures_table(rows, results), report.targets_table(rows, results)):
        console.print(Markdown(report.markdown(table)))


def interrupt(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one would cut the clean-up short
    raise KeyboardInterrupt


def main() -> int:
    rows = discover()
    options = parse(rows)
    if options.report:
        report.write_page(rows)
        show(options.rows, report.saved())
        return 0

    # An installed package has its bytecode, so start-up should not pay for compiling.
    for package in ("datastreams", "sourcesink"):
        compileall.compile_dir(ROOT / package, quiet=1)
    gc.disable()  # with millions of records in lists, a pass would take a core from the run
    signal.signal(signal.SIGTERM, interrupt)
    results: report.Results = {}
    failed = False
    services = Services(**STACK)
    del os.environ["DATASTREAMS"]  # the tests' shorter timeouts
    try:
        services.start()
        with tempfile.TemporaryDirectory(prefix="datastreams-benchmarks-") as directory:
            for name, row in options.rows.items():
                sides = [side for side in row.sides if side in (options.side or row.sides)]
                results[name] = measure(row, sides, options.scale, options.runs, Path(directory))
                failed |= len(results[name]) < len(sides)
                if options.save and results[name]:
                    report.save(name, results[name])
                    report.write_page(rows)
    finally:
        services.stop()
    show(options.rows, results)
    return failed


if __name__ == "__main__":
    sys.exit(main())
