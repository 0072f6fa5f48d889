"""Serve the site and run the pipelines, against the services that the environment names."""

import argparse

from django.core.management.base import BaseCommand

from datastreams.web import server

add_arguments = server.add_arguments


def handle(command: BaseCommand, options: argparse.Namespace) -> None:
    server.become_gunicorn(options, site=True)
