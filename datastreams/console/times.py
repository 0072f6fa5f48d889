"""Reads a moment as an operator types it."""

import contextlib
import re
from datetime import UTC, datetime, timedelta

from django.utils import timezone
from django.utils.dateparse import parse_datetime

from datastreams.errors import Reject

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def parse_time(text: str) -> datetime:
    """Take ISO 8601, by default in the current zone, or an age such as `2h`. Raises `Reject`."""
    text = text.strip()
    ago = re.fullmatch(r"(\d{1,5}) ?(s|m|min|h|d)(?: ago)?", text, re.IGNORECASE)
    moment = None
    with contextlib.suppress(ValueError):
        if ago:
            moment = datetime.now(UTC) - timedelta(**{_UNITS[ago[2][0].lower()]: int(ago[1])})
        elif "-" in text:  # Bare digits would pass for a date, and may be meant as an offset.
            moment = parse_datetime(text.upper().replace(" UTC", "Z"))
    if not moment:
        raise Reject(f"{text!r} is not a time: write 2030-01-31 14:30, or an age such as 2h.")
    if timezone.is_naive(moment):
        moment = timezone.make_aware(moment)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise Reject(f"The clocks change at {text}, so add its offset from UTC, like +01:00.")
    if moment.timestamp() < 0:
        raise Reject(f"{text} is before 1970, where Kafka's times begin.")
    return moment
