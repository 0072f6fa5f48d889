"""The last hour of rate and lag, as SVG paths."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import groupby
from typing import NamedTuple

from datastreams.console.sampler import SLOTS, current_slot
from datastreams.models.history import Sample

HEIGHT = 100


class Chart(NamedTuple):
    peak: float | None
    line: str
    area: str
    width: int = SLOTS
    height: int = HEIGHT


def chart(values: Mapping[int, float]) -> Chart:
    """`values` are by x. The line breaks where none was recorded, rather than invent any."""
    peak = max(values.values(), default=None)
    scale = HEIGHT / max(peak or 0, 1)
    line = area = ""
    for _, run in groupby(enumerate(sorted(values)), lambda pair: pair[1] - pair[0]):
        xs = [x for _, x in run]
        heights = [round(HEIGHT - values[x] * scale) for x in xs]
        points = " ".join(
            f"{x},{y}" for x, y in zip([xs[0] - 1, *xs], [heights[0], *heights], strict=True)
        )
        line += f"M{points}"
        area += f"M{xs[0] - 1},{HEIGHT} {points} {xs[-1]},{HEIGHT}Z"
    return Chart(peak, line, area)


def charts(names: Collection[str]) -> dict[str, dict[str, Chart]]:
    """Return the `rate` and `lag` charts of each pipeline or source."""
    start = current_slot() - SLOTS
    rates: defaultdict[str, dict[int, float]] = defaultdict(dict)
    lags: defaultdict[str, dict[int, float]] = defaultdict(dict)
    samples = Sample.objects.filter(name__in=names, slot__gt=start)
    for name, slot, rate, lag in samples.values_list("name", "slot", "rate", "lag"):
        rates[name][slot - start] = rate
        if lag is not None:
            lags[name][slot - start] = lag
    return {name: {"rate": chart(rates[name]), "lag": chart(lags[name])} for name in names}
