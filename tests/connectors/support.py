import itertools
import re
from pathlib import Path
from types import SimpleNamespace

from datastreams import Record

_offsets = itertools.count()


def record(key, value):
    """Return a record as a sink gets it, each with an offset of its own."""
    offset = next(_offsets)
    raw = SimpleNamespace(partition=lambda: 0, offset=lambda: offset, headers=lambda: None)
    return Record(key, value, raw, ("pipeline/stage", "topic id", 0, 0))


def opened(sink):
    sink.open()
    return sink


def run_page(page):
    """Run every Python block of a page of the manual, in order, and return what they define."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    names = {"__name__": "manual"}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(compile(block, page, "exec"), names)
    return SimpleNamespace(**names)
