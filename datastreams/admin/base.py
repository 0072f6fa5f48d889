"""What the console's pages share: routes, permissions and the admin's frame."""

from collections.abc import Buffer, Callable
from typing import Any

import msgspec
from django import forms
from django.contrib import admin
from django.contrib.admin.utils import quote, unquote
from django.core import signing
from django.core.exceptions import BadRequest, PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponseBase
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse

from datastreams.console import payloads
from datastreams.console.audit import Operator
from datastreams.console.catalog import Entry
from datastreams.records import Headers
from datastreams.registry import NotDeclared

#: How long a choice that was shown to an operator stays good, in seconds.
FRESH = 3600
#: Characters of one key or value that a page shows.
SHOWN = 200_000


def may(request: HttpRequest, permission: str) -> bool:
    return request.user.has_perm(f"datastreams.{permission}")


def require(request: HttpRequest, *permissions: str) -> None:
    if not all(may(request, permission) for permission in permissions):
        raise PermissionDenied


def operator(request: HttpRequest) -> Operator:
    return Operator(request.user.get_username(), request.user.pk)


def seal(value: msgspec.Struct) -> str:
    """Return a form field's text that brings `value` back unchanged."""
    return signing.dumps(msgspec.to_builtins(value), salt=type(value).__name__, compress=True)


def unseal[T](text: str, kind: type[T]) -> T:
    try:
        return msgspec.convert(signing.loads(text, salt=kind.__name__, max_age=FRESH), kind)
    except signing.BadSignature:
        raise BadRequest(
            "The form is over an hour old or was altered: go back and reload."
        ) from None


def record_parts(
    topic: Entry, key: Buffer | None, value: Buffer | None, headers: Headers
) -> dict[str, Any]:
    """Return what the `_record` template shows."""
    return {
        "key": payloads.show(topic.key, key, SHOWN),
        "value": payloads.show(topic.value, value, SHOWN),
        "headers": [(name, payloads.plain(data)) for name, data in headers],
    }


class PayloadField(forms.CharField):
    """Text exactly as typed, but for the line ends that a browser changes."""

    widget = forms.Textarea({"rows": 18, "spellcheck": "false"})

    def __init__(self, **options: Any) -> None:
        super().__init__(strip=False, required=False, **options)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class ConsoleAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """Has a place in the admin's menu, and none of its ways to add, change or delete rows."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return may(request, "view_console")

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return may(request, "view_console")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def route(
        self, pattern: str, view: Callable[..., HttpResponseBase], name: str, *permissions: str
    ) -> URLPattern:
        def guarded(request: HttpRequest, **parts: Any) -> Any:
            require(request, "view_console", *permissions)
            request.current_app = self.admin_site.name
            for part in parts.keys() & {"name", "store"}:
                parts[part] = unquote(parts[part])
            try:
                return view(request, **parts)
            except NotDeclared as error:
                raise Http404(str(error)) from error

        # No view may hold row locks, or a transaction, while it waits for Kafka.
        wrapped = transaction.non_atomic_requests(self.admin_site.admin_view(guarded))
        return path(pattern, wrapped, name=f"datastreams_{self.opts.model_name}_{name}")

    def url(self, name: str, *parts: str | int, **query: Any) -> str:
        return reverse(
            f"admin:datastreams_{name}",
            args=[quote(part) for part in parts],
            query=query or None,
            current_app=self.admin_site.name,
        )

    def page(
        self, request: HttpRequest, template: str, title: str, **context: Any
    ) -> TemplateResponse:
        # `blank` lets the querystring tag start afresh, without this page's own query.
        frame = self.admin_site.each_context(request) | {
            "opts": self.opts,
            "title": title,
            "blank": {},
        }
        return TemplateResponse(request, f"datastreams/{template}.html", frame | context)
