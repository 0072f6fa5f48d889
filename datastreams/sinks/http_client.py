"""Calls one HTTP service from many threads, each with a connection of its own."""

import os
import re
import ssl
import threading
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypedDict, Unpack
from urllib.parse import SplitResult, urlsplit

import pycurl
from django.core.exceptions import ImproperlyConfigured

from datastreams.conf import conf
from datastreams.errors import Reject
from datastreams.sinks.http_auth import Auth, Basic
from datastreams.sinks.http_errors import broken_call, error_for
from datastreams.sinks.setting import Configured, Setting, required

MAX_RESPONSE_BYTES = 16 * 2**20
_LOOPBACK = ("127.0.0.1", "localhost")
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+\n[^\x00-\x08\x0a-\x1f\x7f]*", re.ASCII)


class Options(TypedDict, total=False):
    """How to reach a service. Every sink that speaks HTTP takes these."""

    auth: Auth | None
    #: Sent with every request.
    headers: Mapping[str, Configured]
    #: Seconds for a whole call; 30 unless given.
    timeout: float
    #: A PEM file of the authorities to trust, in place of the system's.
    ca: Configured | None
    #: The client's PEM file, or its certificate file and key file.
    certificate: Configured | tuple[Configured, Configured] | None
    proxy: Configured | None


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


def _file(given: Configured, what: str) -> bytes:
    path = required(given, what)
    if not Path(path).is_file():
        raise ImproperlyConfigured(f"There is no such file as the one given as {what}.")
    return os.fsencode(path)


def _is_own_server(url: SplitResult) -> bool:
    port = str(url.port or (443 if url.scheme == "https" else 80))
    if url.hostname in _LOOPBACK and port == os.getenv("DATASTREAMS_OWN_PORT"):
        return True
    return f"{url.hostname}:{port}" == os.getenv("DATASTREAMS_OWN_SERVICE")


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
        self._local = threading.local()

    def open(self) -> None:
        """Raise `ImproperlyConfigured` for any mistake in the settings. Does not connect."""
        _ = self._curl_options, self._headers, self._auth

    @cached_property
    def _parts(self) -> SplitResult:
        url = required(self._url, "the URL to call")
        try:
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return parts._replace(path=parts.path.replace(" ", "%20"), fragment="")
        except ValueError:
            pass
        name = self._url if isinstance(self._url, Setting) else "The URL to call"
        raise ImproperlyConfigured(f"{name} must look like https://host or http://host:8000/path.")

    @cached_property
    def url(self) -> str:
        return self._parts.geturl()

    def __str__(self) -> str:
        """The host and port, which are safe to log."""
        return self._parts.netloc.rpartition("@")[2]

    @cached_property
    def _auth(self) -> Auth | None:
        auth, parts = self.options.get("auth"), self._parts
        if _is_own_server(parts) and not (auth or parts.username or self.options.get("proxy")):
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
        timeout = self.options.get("timeout", 30)
        if timeout < 0.001:
            raise ImproperlyConfigured("An HTTP timeout must be above zero.")
        chosen: dict[int, object] = {
            pycurl.TIMEOUT_MS: int(timeout * 1000),
            pycurl.CONNECTTIMEOUT: 5,
            pycurl.NOSIGNAL: True,
            pycurl.TCP_KEEPALIVE: True,
            pycurl.MAXFILESIZE: self._max_bytes,
            pycurl.USERAGENT: "datastreams",
        }
        if ca := self.options.get("ca"):
            chosen |= {pycurl.CAINFO: _file(ca, "the CA file"), pycurl.CAPATH: None}
        elif system := ssl.get_default_verify_paths().cafile:
            chosen[pycurl.CAINFO] = system
        if certificate := self.options.get("certificate"):
            public, key = certificate if isinstance(certificate, tuple) else (certificate,) * 2
            chosen[pycurl.SSLCERT] = _file(public, "the client certificate")
            chosen[pycurl.SSLKEY] = _file(key, "the client certificate's key")
        if proxy := self.options.get("proxy"):
            chosen |= {pycurl.PROXY: required(proxy, "the proxy's URL"), pycurl.NOPROXY: ""}
        elif self._parts.hostname in _LOOPBACK:
            chosen[pycurl.PROXY] = ""  # The environment's proxy has another loopback than ours.
        return chosen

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
        url = self._join(suffix) if suffix else self.url
        lines = self._headers.copy()
        if body is None:
            lines["content-type"] = b"Content-Type:"
        for name, value in (headers or {}).items():
            lines[name.lower()] = _header_line(name, value)
        if not (auth := self._auth) or "authorization" in lines:
            return self._perform(method, url, body, [*lines.values()])
        used = auth.header()
        lines["authorization"] = _header_line("Authorization", used)
        response = self._perform(method, url, body, [*lines.values()])
        if response.status == 401 and auth.refused(used):
            lines["authorization"] = _header_line("Authorization", auth.header())
            return self._perform(method, url, body, [*lines.values()])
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

    def _perform(self, method: str, url: str, body: bytes | None, lines: list[bytes]) -> Response:
        try:
            curl: pycurl.Curl = self._local.curl
        except AttributeError:
            curl = pycurl.Curl()
            for option, value in self._curl_options.items():
                curl.setopt(option, value)
            self._local.curl = curl
        chunks: list[bytes] = []
        curl.setopt(pycurl.WRITEFUNCTION, chunks.append)
        curl.setopt(pycurl.URL, url.encode())
        curl.setopt(pycurl.HTTPHEADER, lines)
        curl.setopt(pycurl.CUSTOMREQUEST, method)
        if body is None and method in ("GET", "DELETE"):
            curl.setopt(pycurl.HTTPGET, True)
        else:
            curl.setopt(pycurl.POSTFIELDS, body or b"")
        try:
            curl.perform()
        except pycurl.error as error:
            if error.args[0] != pycurl.E_FILESIZE_EXCEEDED:
                sent = bool(curl.getinfo(pycurl.REQUEST_SIZE))
                raise broken_call(error.args[0], str(self), sent=sent) from None
        status = curl.getinfo(pycurl.RESPONSE_CODE)
        retry_after = curl.getinfo(pycurl.RETRY_AFTER) if status >= 400 else 0
        response = Response(status, b"".join(chunks), retry_after)
        chunks.clear()  # The handle keeps the list until the next call.
        return response
