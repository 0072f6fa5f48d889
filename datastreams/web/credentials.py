"""Who may call the API endpoints. With no credentials configured, nobody."""

import base64
import functools
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.crypto import constant_time_compare

from datastreams.conf import conf

CHALLENGE = 'Basic realm="datastreams", charset="UTF-8"'
REFUSAL = "Send API_USERNAME and API_PASSWORD as HTTP Basic credentials."


def accepts(username: str, password: str) -> bool:
    wanted = conf()
    same_name = constant_time_compare(username, wanted.api_username)
    same_password = constant_time_compare(password, wanted.api_password)
    return bool(wanted.api_username and wanted.api_password) and same_name and same_password


def admits(request: HttpRequest) -> bool:
    """True if the path is at or below one of `OPEN_PATHS`, or HTTP Basic credentials are right."""
    path = request.path_info + "/"
    if any(path.startswith(opened.rstrip("/") + "/") for opened in conf().open_paths):
        return True
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        username, _, password = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return False
    return scheme.lower() == "basic" and accepts(username, password)


def credentials_required(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    @functools.wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if admits(request):
            return view(request, *args, **kwargs)
        return HttpResponse(
            REFUSAL + "\n",
            content_type="text/plain",
            status=401,
            headers={"WWW-Authenticate": CHALLENGE},
        )

    return guarded
