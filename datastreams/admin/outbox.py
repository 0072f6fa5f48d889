"""What waits in the default database's outbox, and why."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from datastreams.admin.base import SHOWN, may
from datastreams.console.payloads import plain
from datastreams.models.outbox import Outbox


@admin.register(Outbox)
class OutboxAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ("id", "topic", "published", "refusal", "retry_at")
    ordering = ("retry_at", "id")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).defer("key", "value", "headers")

    def get_fields(self, request: HttpRequest, obj: Outbox | None = None) -> tuple[str, ...]:
        payload = ("its_key", "its_value") if may(request, "view_payload") else ()
        return ("topic", "published", "refusal", "holds_topic", "retry_at", *payload)

    @admin.display(description="key")
    def its_key(self, record: Outbox) -> str | None:
        return plain(None if record.key is None else bytes(record.key)[:SHOWN])

    @admin.display(description="value")
    def its_value(self, record: Outbox) -> str | None:
        return plain(None if record.value is None else bytes(record.value)[:SHOWN])

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Outbox | None = None) -> bool:
        return False
