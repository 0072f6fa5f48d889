"""The pages of topics."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ImproperlyConfigured
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from datastreams.admin.base import ConsoleAdmin, PayloadField, may, operator, record_parts
from datastreams.admin.browsing import BrowseForm
from datastreams.console import browse, payloads
from datastreams.console.catalog import Entry, catalog
from datastreams.console.extents import Extent, extents
from datastreams.errors import PublishError, Reject, Unavailable
from datastreams.models import history

#: Kafka is down, or its address is not set.
NO_KAFKA = (Unavailable, ImproperlyConfigured)


class PublishForm(forms.Form):
    key = forms.CharField(required=False, strip=False)
    value = PayloadField()
    delete = forms.BooleanField(required=False)

    def encoded(self, topic: Entry) -> tuple[bytes | None, bytes | None]:
        """Adds an error to each field that does not fit the topic."""
        given = self.cleaned_data
        parts: dict[str, bytes] = {}
        for name, read, format, wanted in (
            ("key", payloads.key_from_text, topic.key, given["key"] or given["delete"]),
            ("value", payloads.from_text, topic.value, not given["delete"]),
        ):
            try:
                if wanted:
                    parts[name] = read(format, given[name])
            except Reject as error:
                self.add_error(name, str(error))
        return parts.get("key"), parts.get("value")


def _find(name: str) -> Entry:
    if topic := catalog().get(name):
        return topic
    raise Http404(f"This project has no topic named {name!r}.")


@admin.register(history.Topic)
class TopicAdmin(ConsoleAdmin):
    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", self.index, "changelist"),
            self.route("<name>/", self.topic, "change"),
            self.route("<name>/publish/", self.publish, "publish", "publish_record"),
            self.route(
                "<name>/<int:partition>/<int:offset>/", self.record, "record", "view_payload"
            ),
        ]

    def index(self, request: HttpRequest) -> HttpResponse:
        topics, kafka_error = catalog(), ""
        found: dict[str, Extent] = {}
        try:
            found = extents(topics)
        except NO_KAFKA as error:
            kafka_error = str(error)
        rows = [(topic, found.get(name)) for name, topic in topics.items()]
        return self.page(request, "topics", "Topics", rows=rows, kafka_error=kafka_error)

    def topic(self, request: HttpRequest, name: str) -> HttpResponse:
        topic, form = _find(name), BrowseForm(request.GET)
        context: dict[str, Any] = {"topic": topic, "form": form}
        try:
            context["extent"] = extent = extents([name]).get(name)
            if extent and may(request, "view_payload") and form.is_valid():
                context |= form.results(topic, extent)
        except Reject as error:
            form.add_error(None, str(error))
        except NO_KAFKA as error:
            context["kafka_error"] = str(error)
        return self.page(request, "topic", name, **context)

    def record(self, request: HttpRequest, name: str, partition: int, offset: int) -> HttpResponse:
        topic = _find(name)
        context: dict[str, Any] = {"topic": topic, "parent": (name, self.url("topic_change", name))}
        try:
            extent = extents([name]).get(name)
            kept = extent and any(offset in each for each in extent.partitions[partition:][:1])
            if kept and (raw := browse.record(name, partition, offset)):
                context["record"] = record_parts(topic, raw.key(), raw.value(), raw.headers() or ())
                context["timestamp"] = raw.timestamp()[1]
        except NO_KAFKA as error:
            context["kafka_error"] = str(error)
        return self.page(request, "record", f"{name}[{partition}]@{offset}", **context)

    def publish(self, request: HttpRequest, name: str) -> HttpResponse:
        topic = _find(name)
        if request.method != "POST" or "copy" in request.POST:
            form = PublishForm(initial=request.POST.dict())
        elif (form := PublishForm(request.POST)).is_valid():
            try:
                key, value = form.encoded(topic)
                if not form.errors:
                    browse.publish(topic, key, value, operator(request))
                    messages.success(request, f"Published one record to {name}.")
                    return redirect(self.url("topic_change", name))
            except (Reject, PublishError, *NO_KAFKA) as error:
                form.add_error(None, str(error))
        parent = (name, self.url("topic_change", name))
        return self.page(
            request, "publish", f"Publish to {name}", topic=topic, form=form, parent=parent
        )
