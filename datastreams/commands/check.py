"""Test Kafka, the databases and the rights that captures need. It changes nothing."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import psycopg
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandError
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from datastreams import registry
from datastreams.errors import Unavailable
from datastreams.kafka import clients, cluster
from datastreams.sources.capture import gaps, operations
from datastreams.sources.capture.database import Database
from datastreams.sources.capture.needs import Need, needs
from datastreams.sources.capture.source import CaptureSource

_LABELS = {"missing": "missing", "warning": "warning", "own": "at start"}


def add_arguments(parser: ArgumentParser) -> None:
    pass


def handle(command: BaseCommand, options: Namespace) -> None:
    command.check()
    sources = {source.alias: source for source in CaptureSource.declared()}
    found = _section(command, "Kafka", _kafka)
    if sources:
        found += _section(command, "Debezium and Java", _java)
    found += (own := _section(command, "The tables of Datastreams", _migrations))
    # What a capture has done so far is in those tables.
    for alias in () if own else operations.postgres_aliases():
        found += _section(
            command, f"Database {alias}", partial(_database, alias, sources.get(alias))
        )
    if missing := sum(need.kind == "missing" for need in found):
        raise CommandError(f"{missing} {'thing is' if missing == 1 else 'things are'} missing.")


def _section(command: BaseCommand, title: str, look: Callable[[], Iterable[Need]]) -> list[Need]:
    try:
        found = list(look())
    except (Unavailable, ImproperlyConfigured, OperationalError, psycopg.Error) as error:
        found = [Need(" ".join(str(error).split()))]
    ready = all(need.kind != "missing" for need in found)
    verdict = command.style.SUCCESS("ok") if ready else command.style.ERROR("not ready")
    command.stdout.write(f"{title}: {verdict}")
    for need in found:
        command.stdout.write(f"  {_LABELS[need.kind]:<9} {need.text}")
    if any(need.kind == "own" for need in found):
        command.stdout.write('  Capture sees to what is marked "at start" by itself.')
    if any(need.sql and need.kind != "own" for need in found):
        # Later statements may depend on those that capture could have run itself.
        statements = [need.sql for need in found if need.sql and (need.kind != "own" or not ready)]
        command.stdout.write("\n  SQL for the administrator:\n")
        command.stdout.write("".join(f"    {sql}\n" for sql in dict.fromkeys(statements)) + "\n")
    return found


def _kafka() -> Iterator[Need]:
    with cluster.asking_kafka():
        clients.admin().describe_cluster(request_timeout=cluster.TIMEOUT).result()
    for topic in registry.topics:
        try:
            cluster.describe(topic.name)
        except Unavailable as error:
            yield Need(f"The topic {topic.name} cannot be used. {error}")


def _java() -> list[Need]:
    from datastreams.sources.capture import java

    java.path()
    return []


def _migrations() -> Iterator[Need]:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes("datastreams")):
        yield Need("They are not up to date. Run: manage.py migrate")


def _database(alias: str, source: CaptureSource | None) -> Iterator[Need]:
    with Database(alias) as database:
        if source:
            yield from needs(database, source)
            if causes := gaps.find(database, source):
                yield Need(gaps.explain(causes))
        for sentence in operations.unused_slots(database):
            yield Need(sentence, kind="warning")
