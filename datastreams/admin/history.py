"""Who did what, from the admin and from the commands."""

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern

from datastreams.admin.base import ConsoleAdmin
from datastreams.models.history import Action


@admin.register(Action)
class ActionAdmin(ConsoleAdmin):
    list_display = ("at", "by", "subject", "what")
    list_display_links = None
    list_filter = ("subject",)
    search_fields = ("by", "what")
    ordering = ("-id",)

    def get_urls(self) -> list[URLPattern]:
        return [self.route("", self.index, "changelist")]

    def index(self, request: HttpRequest) -> HttpResponse:
        return self.changelist_view(request, {"title": "History"})
