"""Send a captured table again, with deletes for the rows that it no longer has."""

from argparse import ArgumentParser, Namespace

from django.core.management.base import BaseCommand


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="+",
        metavar="NAME",
        help="a captured topic or table, or a pipeline",
    )


def handle(command: BaseCommand, options: Namespace) -> None:
    from datastreams.sources.capture import operations

    for topic, started in operations.backfill(options.names).items():
        if started:
            command.stdout.write(f"Asked for a backfill of {topic}; `status` shows its progress.")
        else:
            command.stdout.write(f"The capture of {topic} has not run yet, so nothing is asked.")
