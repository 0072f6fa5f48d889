"""`datastreams X` is `manage.py streams X`, with this project's settings by default."""

import argparse
import os
import sys

from datastreams.web import server


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sourcesink.settings")
    match sys.argv[1:]:
        # Gunicorn's worker loads Django. Loading it here too would add half a second to the start.
        case ["serve" | "run" as name, *args] if not {"-h", "--help"} & set(args):
            parser = argparse.ArgumentParser(f"datastreams {name}")
            server.add_arguments(parser)
            server.become_gunicorn(parser.parse_args(args), site=name == "serve")
        case args:
            _manage(args)


def _manage(args: list[str]) -> None:
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    try:
        execute_from_command_line(["datastreams", "streams", *args])
    except ImproperlyConfigured as error:  # such as a missing extra, met while loading the apps
        sys.exit(str(error))
