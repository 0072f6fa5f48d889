"""Lets spyne 2.14 import on today's Python, without importing it."""

import importlib
import logging
import math
import sys
import warnings
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

SIX = "spyne.util.six"


class SixMoves(Loader):
    """spyne's copy of six offers its modules through an import protocol that Python 3.12 ended."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name.startswith(f"{SIX}.moves") and name in sys.modules[SIX]._importer.known_modules:
            return ModuleSpec(name, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        # spyne would stop every thread for a full garbage collection once a second.
        importlib.import_module("spyne.const").MIN_GC_INTERVAL = math.inf  # type: ignore[attr-defined]
        del sys.modules[module.__name__]
        importer = sys.modules[SIX]._importer
        importer.load_module(module.__name__)
        # It has no `find_spec`, so it would break tools that walk the finders, such as pytest.
        if importer in sys.meta_path:
            sys.meta_path.remove(importer)


def install() -> None:
    sys.meta_path.append(SixMoves())
    warnings.filterwarnings("ignore", category=SyntaxWarning, module=r".*\bspyne\b")
    # spyne logs requests, fault texts and exception messages, all of which can hold a payload.
    logging.getLogger("spyne").setLevel(logging.CRITICAL + 1)
