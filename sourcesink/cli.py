"""`datastreams X` is `manage.py streams X`, with this project's settings by default."""

import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sourcesink.settings")
    try:
        execute_from_command_line(["datastreams", "streams", *sys.argv[1:]])
    except ImproperlyConfigured as error:  # such as a missing extra, met while loading the apps
        sys.exit(str(error))
