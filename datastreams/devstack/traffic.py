"""Finds each app's `traffic.py`, which may have `step(url)` and `seed()`."""

import logging
import time
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn

from django.apps import apps
from django.db import close_old_connections
from django.utils.module_loading import module_has_submodule

logger = logging.getLogger("datastreams.traffic")


def _functions(name: str) -> list[Callable[..., object]]:
    modules = [
        import_module(f"{app.name}.traffic")
        for app in apps.get_app_configs()
        if app.module and module_has_submodule(app.module, "traffic")
    ]
    return [getattr(module, name) for module in modules if hasattr(module, name)]


def seed() -> None:
    """Called at every start, so each app's `seed()` leaves data that is already there alone."""
    for function in _functions("seed"):
        function()


def run(url: str, every: float) -> NoReturn:
    steps = _functions("step")
    while True:
        due = time.monotonic() + every
        for step in steps:
            try:
                step(url)
            except Exception:
                logger.exception("%s failed", step.__module__)
            finally:
                close_old_connections()
        time.sleep(max(0, due - time.monotonic()))
