"""Make demo traffic: call each app's traffic.py every two seconds."""

import argparse
import contextlib

from django.core.management.base import BaseCommand


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--url", default="http://127.0.0.1:8000", help="default: %(default)s")
    parser.add_argument("--every", type=float, default=2, metavar="SECONDS", help="default: 2")


def handle(command: BaseCommand, options: argparse.Namespace) -> None:
    from datastreams.devstack import traffic

    with contextlib.suppress(KeyboardInterrupt):
        traffic.run(options.url.rstrip("/"), options.every)
