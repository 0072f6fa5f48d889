"""Let a pipeline that an operator has paused go on."""

from argparse import ArgumentParser, Namespace

from django.core.management.base import BaseCommand

from datastreams import registry
from datastreams.console.audit import Operator
from datastreams.console.pausing import resume


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")


def handle(command: BaseCommand, options: Namespace) -> None:
    command.stdout.write(resume(registry.find_pipeline(options.name), Operator.at_terminal()))
