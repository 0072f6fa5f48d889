"""Keeps results, and shows them in the terminal and in docs/performance.md."""

import json
import math
import os
import platform
import re
import statistics
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from html import escape
from pathlib import Path
from typing import TypedDict

from benchmarks.harness.measuring import Figures
from benchmarks.harness.rows import OURS, Benchmark, Target
from tests.support.deployment import ROOT

SAVED = ROOT / "benchmarks/results.json"
PAGE = ROOT / "docs/performance.md"
COLUMNS = {
    "rate": "Records/s",
    "cpu": "CPU µs/record",
    "p50": "p50 ms",
    "p99": "p99 ms",
    "memory": "Peak MB",
}


class Measured(TypedDict):
    size: int
    date: str
    machine: str
    runs: list[Figures]


#: By benchmark, then by side.
type Results = dict[str, dict[str, Measured]]
type Table = list[list[str]]


def measured(size: int) -> Measured:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    machine = f"{os.process_cpu_count()} cores of {processor}, Python {platform.python_version()}"
    return Measured(size=size, date=f"{datetime.now(UTC):%F}", machine=machine, runs=[])


def saved() -> Results:
    return json.loads(SAVED.read_text()) if SAVED.exists() else {}


def save(name: str, sides: Mapping[str, Measured]) -> None:
    results = saved()
    results[name] = results.get(name, {}) | dict(sides)
    SAVED.write_text(json.dumps(dict(sorted(results.items())), indent=1) + "\n")


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _medians(sides: Mapping[str, Measured]) -> dict[str, Figures]:
    return {
        side: {name: statistics.median(run[name] for run in one["runs"]) for name in one["runs"][0]}
        for side, one in sides.items()
    }


def _judged(row: Benchmark, results: Results) -> Iterator[tuple[Target, float | None]]:
    medians = _medians(results.get(row.name, {}))
    return ((target, target.value(next(iter(row.sides)), medians)) for target in row.targets)


def targets_table(rows: Mapping[str, Benchmark], results: Results) -> Table:
    table = [["Work", "Target", "Measured", "Met"]]
    for row in rows.values():
        for index, (target, value) in enumerate(_judged(row, results)):
            figure = COLUMNS.get(target.figure, target.figure)
            bound = f"{'≥' if target.is_floor else '≤'} {number(target.bound)}"
            times = " \N{MULTIPLICATION SIGN}" if target.of else ""
            wanted = f"{figure} {bound}{times} {target.of or ''}".strip()
            if value is None:
                verdict = ["not measured", ""]
            else:
                verdict = [number(value) + times, "yes" if target.is_met(value) else "**no**"]
            side = f"{target.side}: " if target.side else ""
            table.append(["" if index else row.title, side + wanted, *verdict])
    return table


def figures_table(rows: Mapping[str, Benchmark], results: Results) -> Table:
    table = [["Benchmark", "Side", "Size", "Runs", *COLUMNS.values(), "Other"]]
    for row in rows.values():
        sides = results.get(row.name, {})
        medians = _medians(sides)
        for index, side in enumerate(side for side in row.sides if side in sides):
            figures = medians[side]
            usual = [number(figures.pop(name)) if name in figures else "" for name in COLUMNS]
            other = "; ".join(f"{name}: {number(value)}" for name, value in figures.items())
            size, runs = f"{sides[side]['size']:,}", str(len(sides[side]["runs"]))
            table.append(["" if index else f"`{row.name}`", side, size, runs, *usual, other])
    return table


def markdown(table: Table) -> str:
    head, *body = (f"| {' | '.join(cells)} |" for cells in table)
    return "\n".join([head, "|---" * len(table[0]) + "|", *body])


def chart(rows: Mapping[str, Benchmark], results: Results) -> str:
    """Draw how many times better than each other side Datastreams is, on a logarithmic scale."""
    bars = [
        (row, target, value)
        for row in rows.values()
        for target, value in _judged(row, results)
        if value and target.of and (target.side or next(iter(row.sides))) == OURS
    ]

    def x(times: float) -> int:
        return round(640 + 50 * min(max(math.log2(times), -3), 5))

    height = 60 + 22 * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 940 {height}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>',
        '<text x="640" y="16" text-anchor="middle">Times better than the other side. '
        "The black mark is the target; an orange bar misses it.</text>",
    ]
    for times in (0.25, 0.5, 1, 2, 4, 8, 16, 32):
        parts.append(f'<path d="M{x(times)} 44V{height}" stroke="#ddd"/>')
        parts.append(f'<text x="{x(times)}" y="38" text-anchor="middle">{times}</text>')
    for index, (row, target, value) in enumerate(bars):
        y, power = 60 + 22 * index, 1 if target.is_floor else -1
        end, goal = x(value**power), x(target.bound**power)
        colour = "#2b7bba" if target.is_met(value) else "#e08214"
        label = escape(f"{row.title}: {target.figure} against {target.of}")
        parts += [
            f'<text x="530" y="{y + 4}" text-anchor="end">{label}</text>',
            f'<path d="M640 {y}H{end}" stroke="{colour}" stroke-width="14"/>',
            f'<path d="M{goal} {y - 9}v18" stroke="black" stroke-width="2"/>',
            f'<text x="{max(end, goal, 640) + 6}" y="{y + 4}">{number(value**power)}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def write_page(rows: Mapping[str, Benchmark]) -> None:
    """Rewrite the chart, and what stands between the page's marks, from the saved results."""
    results = saved()
    every = [one for sides in results.values() for one in sides.values()]
    machines = "; ".join(sorted({one["machine"] for one in every}))
    dates = ", ".join(sorted({one["date"] for one in every}))
    sections = {
        "targets": markdown(targets_table(rows, results)),
        "figures": f"Measured on {machines} ({dates}).\n\n{markdown(figures_table(rows, results))}",
    }
    page = PAGE.read_text()
    for name, text in sections.items():
        before, mark, rest = page.partition(f"<!-- {name} -->\n")
        page = f"{before}{mark}{text}\n{rest[rest.index('<!-- end -->') :]}"
    PAGE.write_text(page)
    PAGE.with_suffix(".svg").write_text(chart(rows, results))
