"""Drop the replication slot and the publication of a database's capture. It asks first."""

from argparse import ArgumentParser, Namespace

from django.core.management.base import BaseCommand, CommandError

from datastreams.commands._terminal import agrees


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("alias", metavar="DATABASE", help="its alias in DATABASES, such as default")
    parser.add_argument("--slot", default="", help="an unused slot that `check` reports")
    parser.add_argument("--yes", action="store_true", help="do not ask")


def handle(command: BaseCommand, options: Namespace) -> None:
    from datastreams.sources.capture import operations
    from datastreams.sources.capture.database import slot_name

    if options.alias not in (aliases := operations.postgres_aliases()):
        raise CommandError(
            f"There is no database {options.alias!r}; there are: {', '.join(aliases)}."
        )
    slot = options.slot or slot_name(options.alias)
    question = f"Changes that {slot} has not yet sent will be lost. Remove it?"
    if not (options.yes or agrees(command, question)):
        raise CommandError("Nothing was removed. Answer y, or pass --yes.")
    done = operations.remove(options.alias, slot)
    command.stdout.write("\n".join(done) or f"There is no slot or publication named {slot}.")
