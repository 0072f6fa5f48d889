"""Puts the legacy tables in the database `retail`, if the settings have one."""

from typing import Any

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model

LEGACY = {"customer", "product", "sale", "lineitem"}


def legacy_database() -> str:
    return "retail" if "retail" in settings.DATABASES else DEFAULT_DB_ALIAS


class LegacyRouter:
    def db_for_read(self, model: type[Model], **hints: Any) -> str | None:
        is_legacy = model._meta.app_label == "retail" and model._meta.model_name in LEGACY
        return legacy_database() if is_legacy else None

    db_for_write = db_for_read

    def allow_migrate(
        self, db: str, app_label: str, model_name: str | None = None, **hints: Any
    ) -> bool | None:
        if app_label == "retail" and model_name in LEGACY:
            return db == legacy_database()
        return False if db == "retail" else None
