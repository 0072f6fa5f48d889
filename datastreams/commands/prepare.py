"""Wait for the database, migrate it, and make the first admin. Safe on many replicas at once."""

import argparse
import os
import time

from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.core.management.base import BaseCommand
from django.db import OperationalError, connection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--wait", type=int, default=300, metavar="SECONDS", help="for the database; default: 300"
    )
    parser.add_argument("--demo-data", action="store_true", help="call each traffic.py's seed()")


def handle(command: BaseCommand, options: argparse.Namespace) -> None:
    from datastreams.devstack import traffic
    from datastreams.web.loading import require_database

    require_database()
    _connect(command, time.monotonic() + options.wait)
    # Polled, since a query that waited would deadlock with the holder's CREATE INDEX CONCURRENTLY.
    while not _take_turn():
        time.sleep(0.5)
    call_command("migrate", interactive=False, verbosity=options.verbosity)
    if password := os.environ.get("ADMIN_PASSWORD"):
        _make_admin(os.environ.get("ADMIN_USERNAME") or "admin", password)
    if options.demo_data:
        traffic.seed()


def _connect(command: BaseCommand, deadline: float) -> None:
    while True:
        try:
            # Not through the pool, whose error says only that it timed out.
            return connection.Database.connect(**connection.get_connection_params()).close()  # type: ignore[attr-defined,no-any-return]
        except connection.Database.OperationalError as error:  # type: ignore[attr-defined]
            if time.monotonic() > deadline:
                raise OperationalError(error) from error
            command.stderr.write(f"Waiting for the database: {error}")
            time.sleep(2)


def _take_turn() -> bool:
    """The lock lasts until this process ends."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(hashtext('datastreams.prepare'))")
        return bool(cursor.fetchone()[0])


def _make_admin(name: str, password: str) -> None:
    """Only the first: a password changed since, or an account removed, stays that way."""
    users = get_user_model()._default_manager
    if not users.filter(is_superuser=True).exists():
        users.create_superuser(name, password=password)
