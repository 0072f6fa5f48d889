"""Stop a pipeline from taking records, in every process, until it is resumed."""

from argparse import ArgumentParser, Namespace

from django.core.management.base import BaseCommand

from datastreams import registry
from datastreams.console.audit import Operator
from datastreams.console.pausing import pause


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")


def handle(command: BaseCommand, options: Namespace) -> None:
    command.stdout.write(pause(registry.find_pipeline(options.name), Operator.at_terminal()))
