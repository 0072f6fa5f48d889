"""Filters for the console's templates."""

from datetime import UTC, datetime
from pathlib import Path

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from datastreams.console import words

register = template.Library()
register.filter(words.number)
register.filter(words.duration)
register.filter(words.counted)
register.filter(words.size)

_LIBRARY = ("/site-packages/", "/lib/python3", f"{Path(__file__).parents[1]}/")


@register.filter
def kafka_time(milliseconds: int) -> datetime | None:
    """A producer may stamp a record with any number at all."""
    return datetime.fromtimestamp(milliseconds / 1000, UTC) if 0 <= milliseconds < 2**47 else None


@register.filter
def clock(moment: datetime | None) -> str:
    if moment is None:
        return words.UNKNOWN
    return f"{moment.astimezone(timezone.get_current_timezone()):%Y-%m-%d %H:%M:%S}"


@register.filter
def ago(moment: datetime | None) -> SafeString | str:
    if moment is None:
        return words.UNKNOWN
    seconds = round(datetime.now(UTC).timestamp() - moment.timestamp())
    told = f"{words.duration(seconds)} ago" if seconds >= 0 else f"in {words.duration(-seconds)}"
    return format_html('<time title="{}">{}</time>', clock(moment), told)


@register.filter
def traceback_lines(text: str) -> list[tuple[str, str]]:
    """Give each line a class, so that the project's own frames and the errors stand out."""
    lines, kind = [], ""
    for line in text.splitlines():
        if line.lstrip().startswith('File "'):
            kind = "library" if any(folder in line for folder in _LIBRARY) else "own"
        elif not line.startswith(" "):
            kind = "library" if line.endswith(":") else "raised"
        lines.append((kind, line))
    return lines
