"""The last hour of rate and lag, as SVG paths."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import groupby
from typing import NamedTuple

from django.db.models import Min

from datastreams.console.sampler import SLOTS, current_slot
from datastreams.models.history import Sample

HEIGHT = 100
#: A new deployment has no hour to show, so its charts cover what there is, but at least this.
LEAST_SLOTS = 20


class Chart(NamedTuple):
    peak: float | None
    line: str
    area: str
    width: int
    height: int = HEIGHT

    @property
    def seconds(self) -> int:
        return self.width * Sample.INTERVAL


def chart(values: Mapping[int, float], width: int, least: float = 1) -> Chart:
    """`values` are by x. The line breaks where none was recorded, rather than invent any.

    The top of the chart stands for the peak, or for `least` if that is more.
    """
    peak = max(values.values(), default=None)
    scale = HEIGHT / max(peak or 0, least)
    line = area = ""
    for _, run in groupby(enumerate(sorted(values)), lambda pair: pair[1] - pair[0]):
        xs = [x for _, x in run]
        heights = [round(HEIGHT - values[x] * scale) for x in xs]
        points = " ".join(
            f"{x},{y}" for x, y in zip([xs[0] - 1, *xs], [heights[0], *heights], strict=True)
        )
        line += f"M{points}"
        area += f"M{xs[0] - 1},{HEIGHT} {points} {xs[-1]},{HEIGHT}Z"
    return Chart(peak, line, area, width)


def _pair(rates: Mapping[int, float], lags: Mapping[int, float], width: int) -> dict[str, Chart]:
    # A few seconds' worth of lag is healthy, and must not be drawn as a mountain.
    healthy = 20 * max([1, *rates.values()])
    return {"rate": chart(rates, width), "lag": chart(lags, width, healthy)}


def charts(names: Collection[str]) -> dict[str, dict[str, Chart]]:
    """Return the `rate` and `lag` charts of each pipeline or source."""
    now = current_slot()
    recent = Sample.objects.filter(slot__gt=now - SLOTS, slot__lte=now)
    width = max(LEAST_SLOTS, now + 1 - recent.aggregate(first=Min("slot", default=now))["first"])
    start = now - width
    rates: defaultdict[str, dict[int, float]] = defaultdict(dict)
    lags: defaultdict[str, dict[int, float]] = defaultdict(dict)
    samples = recent.filter(name__in=names)
    for name, slot, rate, lag in samples.values_list("name", "slot", "rate", "lag"):
        rates[name][slot - start] = rate
        if lag is not None:
            lags[name][slot - start] = lag
    return {name: _pair(rates[name], lags[name], width) for name in names}
