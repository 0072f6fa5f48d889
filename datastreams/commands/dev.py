"""Start a private PostgreSQL and Kafka, migrate, and serve on this machine alone."""

import argparse
import contextlib
import signal
from pathlib import Path

from django.core.management.base import BaseCommand

from datastreams import registry
from datastreams.web import server


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dir", type=Path, default=".datastreams", help="where data stays; default: %(default)s"
    )
    server.add_arguments(parser, host=False)
    parser.add_argument("--no-traffic", action="store_true", help="make no demo traffic")
    parser.add_argument(
        "--services-only", action="store_true", help="start and migrate, but serve nothing"
    )


def handle(command: BaseCommand, options: argparse.Namespace) -> None:
    from datastreams.devstack.development import develop

    command.check(databases=[])
    for name in options.only or ():
        registry.find_pipeline(name)

    def interrupt(*_: object) -> None:
        # A second signal must not cut the stopping short, and `uv run` passes Ctrl-C on twice.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        command.stdout.write("\nStopping.")
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    with contextlib.suppress(KeyboardInterrupt):
        develop(options)
