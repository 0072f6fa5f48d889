"""Show each pipeline's state with its reason, lag, rate and parked records."""

from argparse import ArgumentParser, Namespace

from django.core.management.base import BaseCommand

from datastreams.commands._terminal import print_json, table
from datastreams.console.words import counted, duration, number, size


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def handle(command: BaseCommand, options: Namespace) -> None:
    from datastreams.console.export import status_json
    from datastreams.console.status import status

    found = status()
    if options.json:
        print_json(command, status_json(found))
        return
    table(
        command,
        ["Pipeline", "State", ">Rate/s", ">Lag", ">Behind", ">Dead", ">Retrying", ">Held"],
        (
            [
                *(each.name, each.state, number(each.rate)),
                *(number(each.lag), duration(each.lag_seconds)),
                *map(number, each.parked.values()),
            ]
            for each in found.pipelines
        ),
    )
    if sources := found.sources + found.troubled_chores:
        command.stdout.write("\n")
        table(
            command,
            ["Source", "State", ">Rate/s", ">Slot lag", ">Retained WAL"],
            (
                [
                    *(each.name, each.state, number(each.rate)),
                    *(size(each.slot_lag_bytes), size(each.retained_wal_bytes)),
                ]
                for each in sources
            ),
        )
    # Reasons are sentences: in a column they would squeeze the figures off a narrow terminal.
    reasons: dict[str, list[str]] = {}
    for name, reason in [(p.name, p.reason) for p in found.pipelines] + [
        (source.name, source.reason) for source in sources
    ]:
        if reason:
            reasons.setdefault(reason, []).append(name)
    notes = [f"{', '.join(names)}: {reason}" for reason, names in reasons.items()]
    if found.kafka_error:
        notes.append(f"Lag is unknown. {found.kafka_error}")
    if dead := found.dead_letters:
        notes.append(f"To see the {counted(dead, 'dead letter')}: dlt list")
    if notes:
        command.stdout.write("\n" + "\n".join(notes))
