"""Calls one HTTP service from any number of threads, over connections that stay open."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple, Unpack
from urllib.parse import SplitResult

import pycurl
from django.core.exceptions import ImproperlyConfigured

from datastreams.conf import conf
from datastreams.errors import Reject
from datastreams.sinks.http_auth import Auth, Basic
from datastreams.sinks.http_errors import broken_call, error_for
from datastreams.sinks.http_options import Options, curl_options, is_own_server, parse_url
from datastreams.sinks.http_wire import Exchange, complete
from datastreams.sinks.setting import Configured, required

__all__ = ["Client", "Options", "Response"]

MAX_RESPONSE_BYTES = 16 * 2**20
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+\n[^\x00-\x08\x0a-\x1f\x7f]*", re.ASCII)


class Response(NamedTuple):
    status: int
    #: Cut short, perhaps to nothing, if it is over the client's limit.
    body: bytes
    retry_after: float = 0

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


def _header_line(name: str, value: str) -> bytes:
    if not _HEADER.fullmatch(f"{name}\n{value}"):
        raise Reject(f"The header {name!r} has a line break or another forbidden character.")
    # To libcurl, nothing after a colon means "leave this header out".
    return (f"{name}: {value}" if value.strip() else f"{name};").encode()


class Client:
    """Bound to one URL and never redirected, so its credentials reach no other host."""

    def __init__(
        self, url: Configured, *, max_bytes: int = MAX_RESPONSE_BYTES, **options: Unpack[Options]
    ) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"There is no HTTP option named {min(unknown)!r}.")
        self._url = url
        self._max_bytes = max_bytes
        self.options = options
        self._spare: list[pycurl.Curl] = []

    def open(self) -> None:
        """Raise `ImproperlyConfigured` for any mistake in the settings. Does not connect."""
        _ = self._curl_options, self._headers, self._auth

    @cached_property
    def _parts(self) -> SplitResult:
        return parse_url(self._url)

    @cached_property
    def url(self) -> str:
        return self._parts.geturl()

    def __str__(self) -> str:
        """The host and port, which are safe to log."""
        return self._parts.netloc.rpartition("@")[2]

    @cached_property
    def _auth(self) -> Auth | None:
        auth, parts = self.options.get("auth"), self._parts
        if is_own_server(parts) and not (auth or parts.username or self.options.get("proxy")):
            username, password = conf().api_username, conf().api_password
            auth = Basic(username, password) if username and password else None
        if auth:
            # Another host, such as a token endpoint, is reached the same way but told nothing.
            auth.open(lambda url: Client(url, **self.options | Options(auth=None, headers={})))
        return auth

    @cached_property
    def _headers(self) -> dict[str, bytes]:
        lines = {"expect": b"Expect:", "content-type": b"Content-Type: application/json"}
        for name, given in self.options.get("headers", {}).items():
            try:
                lines[name.lower()] = _header_line(name, required(given, f"the header {name}"))
            except Reject as error:
                raise ImproperlyConfigured(str(error)) from None
        return lines

    @cached_property
    def _curl_options(self) -> dict[int, object]:
        return curl_options(self._parts, self.options) | {pycurl.MAXFILESIZE: self._max_bytes}

    def request(
        self,
        method: str,
        suffix: str = "",
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """Return the answer, whatever its status. `suffix` is an escaped path and query.

        Raises `Unavailable` or `Doubtful` if there is none.
        """
        return complete(self.exchange(method, suffix, body, headers or {}))

    def exchange(
        self, method: str, suffix: str, body: bytes | None, headers: Mapping[str, str]
    ) -> Exchange[Response]:
        """As `request`, but the caller does the waiting."""
        url = self._join(suffix) if suffix else self.url
        lines = self._headers.copy()
        if body is None:
            lines["content-type"] = b"Content-Type:"
        for name, value in headers.items():
            lines[name.lower()] = _header_line(name, value)
        if not (auth := self._auth) or "authorization" in lines:
            return (yield from self._call(method, url, body, lines))
        used = auth.header()
        lines["authorization"] = _header_line("Authorization", used)
        response = yield from self._call(method, url, body, lines)
        if response.status == 401 and auth.refused(used):
            lines["authorization"] = _header_line("Authorization", auth.header())
            return (yield from self._call(method, url, body, lines))
        return response

    def error(self, response: Response) -> Exception:
        """Return what to raise for an answer outside 2xx."""
        status, body, retry_after = response
        return error_for(status, str(self), body=body, retry_after=retry_after)

    def _join(self, suffix: str) -> str:
        base, _, base_query = self.url.partition("?")
        path, _, query = suffix.partition("?")
        if path:
            base = f"{base.rstrip('/')}/{path.removeprefix('/')}"
        query = f"{base_query}&{query}" if base_query and query else base_query or query
        return f"{base}?{query}" if query else base

    def _call(
        self, method: str, url: str, body: bytes | None, lines: dict[str, bytes]
    ) -> Exchange[Response]:
        try:
            curl = self._spare.pop()
        except IndexError:
            curl = pycurl.Curl()
            for option, value in self._curl_options.items():
                curl.setopt(option, value)
        chunks: list[bytes] = []
        curl.setopt(pycurl.WRITEFUNCTION, chunks.append)
        curl.setopt(pycurl.URL, url.encode())
        curl.setopt(pycurl.HTTPHEADER, [*lines.values()])
        curl.setopt(pycurl.CUSTOMREQUEST, method)
        if body is None and method in ("GET", "DELETE"):
            curl.setopt(pycurl.HTTPGET, True)
        else:
            curl.setopt(pycurl.POSTFIELDS, body or b"")
        code = yield curl
        if code and code != pycurl.E_FILESIZE_EXCEEDED:
            raise broken_call(code, str(self), sent=bool(curl.getinfo(pycurl.REQUEST_SIZE)))
        status = curl.getinfo(pycurl.RESPONSE_CODE)
        retry_after = curl.getinfo(pycurl.RETRY_AFTER) if status >= 400 else 0
        response = Response(status, b"".join(chunks), retry_after)
        chunks.clear()  # The handle keeps the list until the next call.
        self._spare.append(curl)
        return response
