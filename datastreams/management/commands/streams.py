"""`manage.py streams X`: each module of `datastreams.commands` is one subcommand."""

import argparse
import importlib
import pkgutil
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import OperationalError

from datastreams import commands
from datastreams.errors import Unavailable
from datastreams.registry import NotDeclared


class Command(BaseCommand):
    help = "Run, watch and repair the pipelines."
    # Those that start pipelines run the checks; the others must work when something is wrong.
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
        for found in pkgutil.iter_modules(commands.__path__):
            if not found.name.startswith("_"):
                module = importlib.import_module(f"{commands.__name__}.{found.name}")
                subparser = subcommands.add_parser(
                    found.name.replace("_", "-"), help=module.__doc__, description=module.__doc__
                )
                module.add_arguments(subparser)
                subparser.set_defaults(subcommand=module.handle)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            options["subcommand"](self, argparse.Namespace(**options))
        except (ImproperlyConfigured, NotDeclared, Unavailable) as error:
            raise CommandError(error) from error
        except OperationalError as error:
            raise CommandError(f"The database is unavailable: {error}") from error
