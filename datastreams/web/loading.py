"""Loads the project in gunicorn's worker: after the fork, which no thread or JVM would survive."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING
from wsgiref.types import WSGIApplication

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand

if TYPE_CHECKING:
    from datastreams.runtime.supervisor import Supervisor


def require_database() -> None:
    database = settings.DATABASES["default"]
    if not (database.get("NAME") or database.get("OPTIONS", {}).get("service")):
        raise ImproperlyConfigured("DATABASE_URL is not set, or names no database.")


def require_secret_key() -> None:
    try:
        settings.SECRET_KEY  # noqa: B018  (Django raises if it is empty)
    except ImproperlyConfigured:
        raise ImproperlyConfigured("SECRET_KEY is not set: give it 50 random characters.") from None


@dataclass
class Loader:
    only: list[str] | None
    site: bool

    def __call__(self) -> tuple[WSGIApplication, Supervisor]:
        require_database()
        if self.site:
            require_secret_key()
            # A request waits this long for a busy stage each time it needs the interpreter back.
            sys.setswitchinterval(0.001)
        django.setup(set_prefix=False)
        from datastreams.hosting import host
        from datastreams.web.wsgi import Application

        # No database, as an outage must not stop the start. Without a site, no views are loaded.
        BaseCommand().check(tags=None if self.site else ["datastreams", "models"], databases=[])
        return Application(site=self.site), host(self.only)
