"""What the operator's commands share: tables, JSON and questions."""

import sys
from collections.abc import Iterable, Sequence
from typing import IO, TYPE_CHECKING, cast

import msgspec
from django.core.management.base import BaseCommand

if TYPE_CHECKING:
    from rich.console import Console

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(9), *range(11, 32), *range(127, 160))}
_COLOURS = {
    **dict.fromkeys(("down", "dead"), "bold red"),
    **dict.fromkeys(("paused", "waiting", "retrying", "held"), "yellow"),
    **dict.fromkeys(("restoring", "starting"), "cyan"),
    "running": "green",
}


def inert(text: str) -> str:
    """A record's text must not drive the terminal."""
    return text.translate(_CONTROLS)


def console(command: BaseCommand) -> Console:
    from rich.console import Console

    # A pipe has no width, and what is piped into grep must not be wrapped.
    width = None if command.stdout.isatty() else 10_000
    return Console(file=cast(IO[str], command.stdout._out), width=width, highlight=False)


def table(command: BaseCommand, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A column whose name starts with `>` is aligned to the right."""
    from rich.table import Table
    from rich.text import Text

    drawn = Table(box=None, pad_edge=False)
    for name in columns:
        right = name.startswith(">")
        drawn.add_column(name.lstrip(">"), justify="right" if right else "left", overflow="fold")
    for row in rows:
        cells = dict(zip(columns, (Text(inert(str(cell))) for cell in row), strict=True))
        if state := cells.get("State"):
            state.stylize(_COLOURS.get(state.plain, ""))
        drawn.add_row(*cells.values())
    printer = console(command)
    with printer.capture() as captured:
        printer.print(drawn)
    command.stdout.write("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_json(command: BaseCommand, value: object) -> None:
    command.stdout.write(msgspec.json.format(msgspec.json.encode(value)).decode())


def agrees(command: BaseCommand, question: str) -> bool:
    """No answer, as from a script, is a no."""
    command.stderr.write(f"{question} [y/N] ", style_func=str, ending="")
    command.stderr.flush()
    answer = sys.stdin.readline()
    if not (answer and sys.stdin.isatty()):
        command.stderr.write("\n", style_func=str)
    return answer.strip().lower() in ("y", "yes")
