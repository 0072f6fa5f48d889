"""What `serve` and `run` share: this process becomes gunicorn, whose worker hosts everything."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn
from wsgiref.types import WSGIApplication

import django
from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from datastreams import registry

if TYPE_CHECKING:
    from datastreams.runtime.supervisor import Supervisor


def port(text: str) -> int:
    if not 0 < int(text) < 2**16:
        raise ValueError(text)
    return int(text)


def names(text: str) -> list[str]:
    if not (found := text.replace(",", " ").split()):
        raise argparse.ArgumentTypeError("name at least one pipeline")
    return found


def add_arguments(parser: argparse.ArgumentParser, *, host: bool = True) -> None:
    parser.add_argument("--port", type=port, default=8000, metavar="N", help="default: 8000")
    parser.add_argument(
        "--only", type=names, action="extend", metavar="A,B", help="run just these pipelines"
    )
    if host:
        parser.add_argument("--host", default="0.0.0.0", help="default: every IPv4 address")


def project_path() -> str:
    """Return a `PYTHONPATH` with which another process finds the project as this one did."""
    return os.pathsep.join(filter(None, [sys.path[0], os.environ.get("PYTHONPATH")]))


def require_database() -> None:
    database = settings.DATABASES["default"]
    if not (database.get("NAME") or database.get("OPTIONS", {}).get("service")):
        raise CommandError("DATABASE_URL is not set, or names no database.")


def become_gunicorn(options: argparse.Namespace, *, site: bool) -> NoReturn:
    require_database()
    for name in options.only or ():
        registry.find_pipeline(name)
    host = f"[{options.host}]" if ":" in options.host else options.host
    command = [
        *(sys.executable, "-m", "gunicorn"),
        f"--config={Path(__file__).with_name('gunicorn_config.py')}",
        f"--bind={host}:{options.port}",
        f"{__name__}:loader(only={options.only!r}, site={site})",
    ]
    # By its own port, an HTTP sink knows that it may send this deployment's credentials.
    own = {"PYTHONPATH": project_path(), "DATASTREAMS_OWN_PORT": str(options.port) if site else ""}
    os.execve(sys.executable, command, os.environ | own)


def loader(only: list[str] | None, site: bool) -> Callable[[], tuple[WSGIApplication, Supervisor]]:
    """Called by gunicorn after its fork, which neither threads nor a JVM would survive."""

    def load() -> tuple[WSGIApplication, Supervisor]:
        django.setup(set_prefix=False)
        from datastreams.hosting import host
        from datastreams.web.wsgi import Application

        BaseCommand().check(databases=[])  # a database that is down must not stop the start
        return Application(site=site), host(only)

    return load
