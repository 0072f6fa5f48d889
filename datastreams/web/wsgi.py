"""The WSGI application of `serve` and `run`."""

import io
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.handlers.exception import convert_exception_to_response
from django.core.handlers.wsgi import WSGIHandler
from django.core.servers.basehttp import get_internal_wsgi_application
from django.http import HttpRequest
from django.http.response import HttpResponseBase

from datastreams.web import urls

OWN_PATHS = frozenset(f"/{route.pattern}" for route in urls.urlpatterns)


class Probes(WSGIHandler):
    """Has no middleware: orchestrators and Prometheus call a pod's address, over plain HTTP."""

    def load_middleware(self, is_async: bool = False) -> None:
        self._view_middleware = self._template_response_middleware = []  # type: ignore[var-annotated]
        self._exception_middleware = []  # type: ignore[var-annotated]
        self._middleware_chain = convert_exception_to_response(self._get_response)  # type: ignore[attr-defined]

    def get_response(self, request: HttpRequest) -> HttpResponseBase:
        request.urlconf = urls.__name__
        return super().get_response(request)

    def make_view_atomic[View](self, view: View) -> View:
        return view  # with ATOMIC_REQUESTS, a database outage would fail the probes


class Application:
    def __init__(self, *, site: bool) -> None:
        self._probes = Probes()
        self._site: WSGIApplication = self._probes
        if site:
            self._site = project = get_internal_wsgi_application()
            if settings.DEBUG and settings.STATIC_URL:
                self._site = StaticFilesHandler(project)  # as runserver does

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] in OWN_PATHS:
            return self._probes(environ, start_response)
        # Java's clients send bodies in chunks, with no length, and Django would read them as empty.
        if "HTTP_TRANSFER_ENCODING" in environ:
            limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
            body = environ["wsgi.input"].read(None if limit is None else limit + 1)
            if limit is not None and len(body) > limit:
                start_response("413 Content Too Large", [("Content-Type", "text/plain")])
                return [f"The request is larger than the limit of {limit} bytes.\n".encode()]
            environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        return self._site(environ, start_response)
