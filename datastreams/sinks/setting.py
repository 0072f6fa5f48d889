"""Lets a sink name the setting that it lacks."""

import os
from dataclasses import dataclass

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured


@dataclass(frozen=True)
class Setting:
    """Stands for a Django setting, which only a process that runs the sink needs to have."""

    name: str

    def __str__(self) -> str:
        return self.name


type Configured = str | os.PathLike[str] | Setting


def required(given: Configured, what: str) -> str:
    """Return the text. If there is none, raise `ImproperlyConfigured` naming it or `what`."""
    value = getattr(settings, given.name, None) if isinstance(given, Setting) else given
    # Secrets that were mounted as files often end in a line break.
    if text := str(value or "").strip():
        return text
    if isinstance(given, Setting):
        raise ImproperlyConfigured(f"{given} is not set; it is needed as {what}.")
    raise ImproperlyConfigured(f"An empty value was given as {what}.")
