"""What a benchmark is: one piece of work, the sides that do it, and targets."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from benchmarks import rows
from benchmarks.harness.measuring import Figures
from benchmarks.harness.run import Run

OURS = "Datastreams"


@dataclass(frozen=True)
class Target:
    """A bound on a figure, or with `of` on its ratio to another side's."""

    figure: str
    bound: float
    is_floor: bool
    of: str | None
    #: The benchmark's first side, unless named.
    side: str | None

    def value(self, first: str, medians: Mapping[str, Figures]) -> float | None:
        """Return what is compared with the bound, or None if a side has not been measured."""
        try:
            own = medians[self.side or first][self.figure]
            return own / medians[self.of][self.figure] if self.of else own
        except KeyError:
            return None

    def is_met(self, value: float) -> bool:
        return value >= self.bound if self.is_floor else value <= self.bound


def at_least(figure: str, bound: float, of: str | None = None, side: str | None = None) -> Target:
    return Target(figure, bound, True, of, side)


def at_most(figure: str, bound: float, of: str | None = None, side: str | None = None) -> Target:
    return Target(figure, bound, False, of, side)


@dataclass(frozen=True)
class Benchmark:
    name: str
    title: str
    size: int
    sides: Mapping[str, Callable[[Run], Figures]]
    targets: Sequence[Target]
    shares: Mapping[str, float]


_declared: dict[str, Benchmark] = {}


def benchmark(
    name: str,
    title: str,
    *,
    size: int,
    sides: Mapping[str, Callable[[Run], Figures]],
    targets: Sequence[Target] = (),
    shares: Mapping[str, float] = {},
) -> None:
    """Declare a row. A side gets `size` as `run.size`, times `--scale` and its entry in `shares`.

    Shares let sides of very different speed run for about the same time.
    """
    if name in _declared:
        raise ValueError(f"Two benchmarks are named {name}.")
    _declared[name] = Benchmark(name, title, size, sides, targets, shares)


def discover() -> dict[str, Benchmark]:
    for module in pkgutil.iter_modules(rows.__path__, f"{rows.__name__}."):
        importlib.import_module(module.name)
    return _declared
