"""Serve the site and run the pipelines, against the services that the environment names."""

import argparse

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandError

from datastreams.web import server

add_arguments = server.add_arguments


def handle(command: BaseCommand, options: argparse.Namespace) -> None:
    try:
        settings.SECRET_KEY  # noqa: B018  (Django raises if it is empty)
    except ImproperlyConfigured:
        raise CommandError("SECRET_KEY is not set. Give it 50 or more random characters.") from None
    server.become_gunicorn(options, site=True)
