"""What `serve` and `run` share: this process becomes gunicorn, whose worker hosts everything.

Nothing here needs Django, so the `datastreams` command gets this far without loading it.
"""

import argparse
import os
import sys
from pathlib import Path
from typing import NoReturn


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


def become_gunicorn(options: argparse.Namespace, *, site: bool) -> NoReturn:
    host = f"[{options.host}]" if ":" in options.host else options.host
    command = [
        *(sys.executable, "-m", "gunicorn"),
        f"--config={Path(__file__).with_name('gunicorn_config.py')}",
        f"--bind={host}:{options.port}",
        f"datastreams.web.loading:Loader(only={options.only!r}, site={site})",
    ]
    env = {
        # Otherwise each of a hundred threads may keep freed memory to itself.
        "MALLOC_ARENA_MAX": "2",
        **os.environ,
        "PYTHONPATH": project_path(),
        # By its own port, an HTTP sink knows that it may send this deployment's credentials.
        "DATASTREAMS_OWN_PORT": str(options.port) if site else "",
    }
    os.execve(sys.executable, command, env)
