"""Print a pipeline's graph as Mermaid."""

from argparse import ArgumentParser, Namespace

from django.core.management.base import BaseCommand

from datastreams import registry
from datastreams.console.picture import mermaid


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")


def handle(command: BaseCommand, options: Namespace) -> None:
    command.stdout.write(mermaid(registry.find_pipeline(options.name)))
