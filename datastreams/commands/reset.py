"""Move a pipeline's position. It shows what will be read again or skipped, and asks first."""

from argparse import ArgumentParser, Namespace

from django.core.management.base import BaseCommand, CommandError

from datastreams import registry
from datastreams.commands._terminal import agrees, table
from datastreams.console import reset
from datastreams.console.audit import Operator
from datastreams.console.words import number
from datastreams.errors import Reject


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument(
        "--to",
        required=True,
        metavar="earliest|latest|unread|TIME|RECORD",
        help="unread gives up only what has expired; TIME is like '2030-01-31 14:30' or 2h; "
        "RECORD, like 'topic[3]@1042', moves one partition",
    )
    parser.add_argument("--yes", action="store_true", help="do not ask")


def handle(command: BaseCommand, options: Namespace) -> None:
    try:
        plan = reset.plan(registry.find_pipeline(options.name), options.to)
    except Reject as error:
        raise CommandError(error) from error
    if not plan.moves:
        command.stdout.write(
            f"Nothing to move: {plan.pipeline} has nothing to give up, or no topic yet."
        )
        return
    table(
        command,
        ["Stage", ">Partition", ">Now", ">To", ">Read again", ">Skipped", ">Expired"],
        (
            [m.stage, m.partition, m.now, m.to, *map(number, (m.again, m.skipped, m.expired))]
            for m in plan.moves
        ),
    )
    command.stdout.write(f"\nReset to {plan.to}: {plan.summary}. {plan.consequences}")
    command.stdout.flush()
    if not (options.yes or agrees(command, f"Reset {plan.pipeline}?")):
        raise CommandError("Nothing was moved. Answer y, or pass --yes.")
    reset.apply(plan, Operator.at_terminal())
    command.stdout.write(f"Reset {plan.pipeline}.")
