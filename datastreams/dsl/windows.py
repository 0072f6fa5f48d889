"""The kinds of window. `grace` is how long after its end a window still takes events."""

from dataclasses import dataclass, field
from datetime import timedelta

from datastreams.errors import DefinitionError

MAX_OVERLAP = 1000


def milliseconds(name: str, span: timedelta, least: int = 1) -> int:
    if not isinstance(span, timedelta) or span < timedelta(milliseconds=least):
        raise DefinitionError(f"{name} must be a timedelta of at least {least} ms, not {span!r}.")
    return span // timedelta(milliseconds=1)


@dataclass(frozen=True)
class Tumbling:
    """Windows of one size, end to end, counted from 1970 in UTC."""

    size: timedelta
    grace: timedelta = field(kw_only=True)

    @property
    def every(self) -> timedelta:
        return self.size


@dataclass(frozen=True)
class Hopping:
    """Windows of one size that start `every` so often, and so overlap."""

    size: timedelta
    every: timedelta = field(kw_only=True)
    grace: timedelta = field(kw_only=True)

    def __post_init__(self) -> None:
        overlap = milliseconds("size", self.size) / milliseconds("every", self.every)
        if not 1 <= overlap <= MAX_OVERLAP:
            raise DefinitionError(f"A hopping window's size must be 1 to {MAX_OVERLAP} hops.")


@dataclass(frozen=True)
class Session:
    """A key's events that are at most `gap` apart."""

    gap: timedelta
    grace: timedelta = field(kw_only=True)
