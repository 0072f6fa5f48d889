"""Dates as ISO 8601, or as Gson writes them: `Mar 19, 2022 4:05:09 PM`."""

import functools
import re
from datetime import datetime

from django.utils.timezone import get_default_timezone

from datastreams import Reject

# Not strptime: its month names follow the locale, and it is ten times slower.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_GSON = re.compile(r"(\w{3}) (\d\d?), (\d{4}),? (0?[1-9]|1[0-2]):(\d\d):(\d\d)\s([AP])M")


@functools.lru_cache(maxsize=1)  # the event time and the purchase both ask
def parse_date(text: str) -> datetime:
    """A date with no zone is in `TIME_ZONE`."""
    try:
        if text[:1].isdigit() or not (found := _GSON.fullmatch(text.strip())):
            date = datetime.fromisoformat(text.strip())
            return date if date.tzinfo else date.replace(tzinfo=get_default_timezone())
        month, day, year, hour, minute, second, half = found.groups()
        return datetime(
            int(year),
            _MONTHS.index(month) + 1,
            int(day),
            int(hour) % 12 + 12 * (half == "P"),
            int(minute),
            int(second),
            tzinfo=get_default_timezone(),
        )
    except ValueError:
        raise Reject(
            f"purchaseDate must be ISO 8601 or like 'Mar 19, 2022 4:05:09 PM', not {text[:50]!r}."
        ) from None
