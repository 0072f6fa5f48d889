"""Credentials for the services that sinks call."""

import base64
import math
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING
from urllib.parse import quote_plus, urlencode

import msgspec
from django.core.exceptions import ImproperlyConfigured

from datastreams.errors import Doubtful, Unavailable
from datastreams.sinks.setting import Configured, required

if TYPE_CHECKING:
    from datastreams.sinks.http_client import Client

type Connect = Callable[[Configured], Client]


class Auth(ABC):
    """Makes the value of the `Authorization` header, for any number of threads."""

    def open(self, connect: Connect) -> None:  # noqa: B027
        """Read the settings. `connect(url)` gives a client with the sink's TLS and proxy."""

    @abstractmethod
    def header(self) -> str:
        """May block, and raise `Unavailable`."""

    def refused(self, header: str) -> bool:
        """Called after a 401. Return True to have the call made once more, with a new header."""
        return False


def _basic(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def _bearer(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token):
        raise ValueError("A bearer token is printable ASCII with no spaces.")
    return f"Bearer {token}"


class Basic(Auth):
    """With no password, the user name is an API key, as some services have it."""

    def __init__(self, username: Configured, password: Configured | None = None) -> None:
        self._given = username, password

    def open(self, connect: Connect) -> None:
        username, password = self._given
        self._header = _basic(
            required(username, "the user name"),
            "" if password is None else required(password, "the password"),
        )

    def header(self) -> str:
        return self._header


class Bearer(Auth):
    def __init__(self, token: Configured) -> None:
        self._token = token

    def open(self, connect: Connect) -> None:
        try:
            self._header = _bearer(required(self._token, "the bearer token"))
        except ValueError as error:
            raise ImproperlyConfigured(str(error)) from None

    def header(self) -> str:
        return self._header


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float | None = None


class OAuth2(Auth):
    """The client credentials grant. All threads, and all sinks given this object, share a token.

    `params` adds fields to the request for it, such as `audience`. The client's id and secret go
    as HTTP Basic, or as two more fields with `in_body=True`.
    """

    def __init__(
        self,
        token_url: Configured,
        client_id: Configured,
        client_secret: Configured,
        *,
        scope: str = "",
        params: Mapping[str, str] | None = None,
        in_body: bool = False,
    ) -> None:
        self._given = token_url, client_id, client_secret
        self._form = {"grant_type": "client_credentials", **(params or {})}
        if scope:
            self._form["scope"] = scope
        self._in_body = in_body
        self._lock = threading.Lock()
        #: The header, or why there is none, and until when that stands.
        self._held: tuple[str | Unavailable, float] = ("", -math.inf)

    def open(self, connect: Connect) -> None:
        url, given_id, given_secret = self._given
        self._client = connect(url)
        self._client.open()
        name = required(given_id, "the OAuth2 client id")
        secret = required(given_secret, "the OAuth2 client secret")
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        if self._in_body:
            self._form |= {"client_id": name, "client_secret": secret}
        else:
            headers["Authorization"] = _basic(quote_plus(name), quote_plus(secret))
        self._headers = headers | {"Accept": "application/json"}

    def header(self) -> str:
        with self._lock:
            if time.monotonic() >= self._held[1]:
                try:
                    self._held = self._fetch()
                except (Unavailable, Doubtful) as error:
                    # Never the record's fault. The threads that waited share this answer too.
                    wait = error.retry_after if isinstance(error, Unavailable) else 0
                    outage = Unavailable(f"There is no OAuth2 token. {error}", retry_after=wait)
                    self._held = outage, time.monotonic() + max(0.5, wait)
            held = self._held[0]
        if isinstance(held, Unavailable):
            raise Unavailable(str(held), retry_after=held.retry_after)
        return held

    def refused(self, header: str) -> bool:
        with self._lock:
            if self._held[0] == header:
                self._held = ("", -math.inf)
        return True

    def _fetch(self) -> tuple[str, float]:
        asked = time.monotonic()
        response = self._client.request("POST", "", urlencode(self._form).encode(), self._headers)
        if not response.ok:
            # The standard's error codes name the cause; the rest of the body could echo secrets.
            code = re.search(rb'"error"\s*:\s*"([a-z_]{1,30})"', response.body)
            cause = f" ({code[1].decode()})" if code else ""
            reason = f"{self._client} answered HTTP {response.status}{cause}."
            raise Unavailable(reason, retry_after=response.retry_after)
        try:
            grant = msgspec.json.decode(response.body, type=_Grant, strict=False)
            header = _bearer(grant.access_token)
        except msgspec.DecodeError, ValueError:
            raise Unavailable(f"{self._client} answered with no usable access_token.") from None
        life = grant.expires_in or math.inf
        return header, asked + life - min(60, life / 10)
