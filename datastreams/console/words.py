"""Figures as people read them, the same on a page and in a terminal. Unknown is a dash."""

from django.template.defaultfilters import filesizeformat

UNKNOWN = "\N{EN DASH}"


def number(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:,.0f}" if value >= 10 else f"{round(value, 1):g}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds * 1000:.0f} ms" if 0 < seconds < 1 else f"{seconds:.0f} s"


def size(count: int | None) -> str:
    return UNKNOWN if count is None else filesizeformat(count)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
