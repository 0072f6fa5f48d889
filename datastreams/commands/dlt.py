"""List, show, edit, replay, discard and export parked records."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

import msgspec
from django.core.management.base import BaseCommand, CommandError

from datastreams import registry
from datastreams.commands._terminal import agrees, console, inert, print_json
from datastreams.console import export, letters, payloads
from datastreams.console.audit import Operator
from datastreams.console.jobs import Job
from datastreams.console.letters import Selection
from datastreams.console.reports import PARKED
from datastreams.console.words import counted
from datastreams.errors import Reject
from datastreams.models import Parked


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("verb", choices=list(VERBS), help="edit reads the new value from stdin")
    parser.add_argument("ids", nargs="*", type=int, metavar="ID")
    parser.add_argument("--pipeline", default="", metavar="NAME")
    parser.add_argument("--state", default="", choices=PARKED)
    parser.add_argument("--search", default="", metavar="TEXT", help="part of a key or an error")
    parser.add_argument("--all", action="store_true", help="every dead letter that matches")
    parser.add_argument("--json", action="store_true", help="print JSON alone")
    parser.add_argument("--yes", action="store_true", help="answer yes to any question")


def handle(command: BaseCommand, options: Namespace) -> None:
    # A pipeline that has left the code may still have parked records.
    if options.pipeline and not Parked.objects.filter(pipeline=options.pipeline).exists():
        registry.find_pipeline(options.pipeline)
    if options.verb not in ("list", "export") and bool(options.ids) == options.all:
        raise CommandError(f"Say what to {options.verb}: either ids from `dlt list`, or --all.")
    chosen = Selection(
        ids=options.ids or None,
        pipeline=options.pipeline,
        state=options.state,
        search=options.search,
    )
    if options.ids and (missing := set(options.ids) - {row.id for row in chosen.rows().only("id")}):
        raise CommandError(f"No parked record that matches has the id {min(missing)}.")
    VERBS[options.verb](command, options, chosen)


def _list(command: BaseCommand, options: Namespace, chosen: Selection) -> None:
    rows = chosen.rows().order_by("id").values(*export.SUMMARY).iterator()
    if options.json:
        opening = "["
        for row in rows:
            command.stdout.write(f"{opening}\n{msgspec.json.encode(row).decode()}", ending="")
            opening = ","
        command.stdout.write("[]" if opening == "[" else "\n]")
        return
    if not chosen.rows().exists():
        command.stdout.write(
            "No parked record matches." if chosen != Selection() else "Nothing is parked."
        )
        return
    # Written line by line: a table of 100,000 rows would take minutes to lay out.
    width = max(
        map(len, ["Pipeline", *chosen.rows().values_list("pipeline", flat=True).distinct()])
    )
    command.stdout.write(f"{'Id':>8}  {'Pipeline':{width}}  {'State':8}  Record: error")
    for row in rows:
        error = row["error"].partition("\n")[0][:160] or "behind an earlier record of its key"
        place = "{topic}[{partition}]@{offset}".format(**row)
        line = f"{row['id']:8}  {row['pipeline']:{width}}  {row['state']:8}  {place}: {error}"
        command.stdout.write(inert(line))


def _described(letter: Parked) -> Iterator[str]:
    topic = letters.topic_of(letter)
    yield f"{letter.id}: {letter} is {letter.state} in {letter.pipeline}"
    if letter.error:
        yield f"At {letter.step}, after {counted(letter.attempts, 'attempt')}: {letter.error}"
    if held := letters.lane_of(letter).filter(sequence__gt=letter.sequence, state="held").count():
        yield f"Held behind it: {counted(held, 'record')}"
    for name, data in letters.headers_of(letter):
        yield f"Header {name}: {payloads.plain(data)}"
    parts = [("Key", topic.key, letter.key), ("Value", topic.value, letter.value)]
    if letter.edits:
        parts.append(("Edited value", topic.value, letter.edited_value))
    for label, format, stored in parts:
        shown = payloads.show(format, stored, sys.maxsize)
        yield f"{label}: {shown.text if shown else 'none'}"
        if shown and shown.problem:
            yield f"{shown.problem}\nAs text: {shown.legible}"
    yield letter.traceback


def _show(command: BaseCommand, options: Namespace, chosen: Selection) -> None:
    rows = chosen.rows().order_by("id")
    if not options.json:
        for letter in rows.iterator(chunk_size=10):
            command.stdout.write(inert("\n".join(_described(letter))) + "\n")
    elif len(options.ids) == 1:
        print_json(command, export.whole(rows.get()))
    else:
        print_json(command, [export.whole(letter) for letter in rows])


def _export(command: BaseCommand, options: Namespace, chosen: Selection) -> None:
    for line in export.json_lines(chosen.rows()):
        command.stdout.write(line.decode())


def _edit(command: BaseCommand, options: Namespace, chosen: Selection) -> None:
    if len(options.ids) != 1:
        raise CommandError("Edit one dead letter at a time: dlt edit ID < value.json")
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig").removesuffix("\n")
        letters.edit(chosen.rows().get(), text, Operator.at_terminal())
    except UnicodeDecodeError:
        raise CommandError("The new value must be UTF-8 text.") from None
    except Reject as error:
        raise CommandError(inert(str(error))) from error
    command.stdout.write(f"Edited. To deliver it: dlt replay {options.ids[0]}")


def _change(command: BaseCommand, options: Namespace, chosen: Selection) -> None:
    from rich.progress import Progress

    job = Job.plan(options.verb, chosen)
    if overtaken := sum(job.overtaken.values()):
        question = f"Later records have overtaken {counted(overtaken, 'dead letter')}."
        job.out_of_order = options.yes or agrees(command, f"{question} Replay out of order?")
    total = job.counts.total()
    asks = job.verb == "discard" and options.all and total and sys.stdin.isatty()
    if asks and not (
        options.yes or agrees(command, f"Discard {counted(total, 'record')} for good?")
    ):
        raise CommandError("Nothing was discarded.")
    job.begin(Operator.at_terminal())
    quiet = options.json or not command.stdout.isatty()
    with Progress(console=console(command), transient=True, disable=quiet) as progress:
        bar = progress.add_task(job.verb.capitalize(), total=total)
        while job.advance():
            progress.update(bar, completed=job.done)
    left = 0 if job.out_of_order else overtaken
    if options.json:
        print_json(command, {f"{job.verb}ed": job.done, "overtaken": left})
        return
    command.stdout.write(f"{job.verb.capitalize()}ed {counted(job.done, 'record')}.")
    if left:
        command.stdout.write(f"Left {counted(left, 'overtaken letter')}; --yes replays those too.")
    if len(set(options.ids)) > job.done + left:
        command.stdout.write("Only dead letters can be replayed; the others go on by themselves.")


VERBS = {
    "list": _list,
    "show": _show,
    "edit": _edit,
    "replay": _change,
    "discard": _change,
    "export": _export,
}
