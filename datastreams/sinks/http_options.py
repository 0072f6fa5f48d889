"""Reads and checks a sink's URL and connection options. Mistakes raise `ImproperlyConfigured`."""

import os
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict
from urllib.parse import SplitResult, quote, urlsplit

import pycurl
from django.core.exceptions import ImproperlyConfigured

from datastreams.sinks.http_auth import Auth
from datastreams.sinks.setting import Configured, Setting, required

#: What is left as it is in the parts of a URL that the programmer wrote.
URL_SYNTAX = "/?&=%:@+,;$!*'()[]"
_LOOPBACK = ("127.0.0.1", "localhost")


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


def parse_url(given: Configured) -> SplitResult:
    url = required(given, "the URL to call")
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            path, query = (quote(part, safe=URL_SYNTAX) for part in (parts.path, parts.query))
            return parts._replace(path=path, query=query, fragment="")
    except ValueError:
        pass
    name = given if isinstance(given, Setting) else "The URL to call"
    raise ImproperlyConfigured(f"{name} must look like https://host or http://host:8000/path.")


def is_own_server(url: SplitResult) -> bool:
    port = str(url.port or (443 if url.scheme == "https" else 80))
    if url.hostname in _LOOPBACK and port == os.getenv("DATASTREAMS_OWN_PORT"):
        return True
    return f"{url.hostname}:{port}" == os.getenv("DATASTREAMS_OWN_SERVICE")


def _file(given: Configured, what: str) -> bytes:
    path = required(given, what)
    if not Path(path).is_file():
        raise ImproperlyConfigured(f"There is no such file as the one given as {what}.")
    return os.fsencode(path)


def curl_options(url: SplitResult, options: Options) -> dict[int, object]:
    timeout = options.get("timeout", 30)
    if timeout < 0.001:
        raise ImproperlyConfigured("An HTTP timeout must be above zero.")
    chosen: dict[int, object] = {
        pycurl.TIMEOUT_MS: int(timeout * 1000),
        pycurl.CONNECTTIMEOUT: 5,
        pycurl.NOSIGNAL: True,
        pycurl.TCP_KEEPALIVE: True,
        pycurl.USERAGENT: "datastreams",
    }
    if ca := options.get("ca"):
        chosen |= {pycurl.CAINFO: _file(ca, "the CA file"), pycurl.CAPATH: None}
    elif system := ssl.get_default_verify_paths().cafile:
        chosen[pycurl.CAINFO] = system
    if certificate := options.get("certificate"):
        public, key = certificate if isinstance(certificate, tuple) else (certificate,) * 2
        chosen[pycurl.SSLCERT] = _file(public, "the client certificate")
        chosen[pycurl.SSLKEY] = _file(key, "the client certificate's key")
    if proxy := options.get("proxy"):
        chosen |= {pycurl.PROXY: required(proxy, "the proxy's URL"), pycurl.NOPROXY: ""}
    elif url.hostname in _LOOPBACK:
        chosen[pycurl.PROXY] = ""  # The environment's proxy has another loopback than ours.
    return chosen
