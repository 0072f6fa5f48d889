"""Probes and metrics. `serve` and `run` answer these ahead of a project's URLs and middleware."""

from django.http import HttpRequest, HttpResponse
from django.urls import path

from datastreams.console.metrics import metrics
from datastreams.runtime.supervisor import current


def _verdict(good: bool, word: str) -> HttpResponse:
    text, status = (word, 200) if good else (f"not {word}", 503)
    response = HttpResponse(f"{text}\n", content_type="text/plain", status=status)
    response._has_been_logged = True  # type: ignore[attr-defined]  # an answer, not an error
    return response


def live(request: HttpRequest) -> HttpResponse:
    supervisor = current()
    return _verdict(supervisor is None or supervisor.live(), "live")


def ready(request: HttpRequest) -> HttpResponse:
    supervisor = current()
    return _verdict(supervisor is None or supervisor.ready(), "ready")


urlpatterns = [path("health/live", live), path("health/ready", ready), path("metrics", metrics)]
