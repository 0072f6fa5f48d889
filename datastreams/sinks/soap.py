"""Delivers records to a SOAP service. Only a process that runs the sink imports zeep."""

import contextlib
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, Unpack

import msgspec
from django.core.exceptions import ImproperlyConfigured

from datastreams.errors import Blocked, Unavailable, needs_extra
from datastreams.records import Record
from datastreams.sinks.base import Sink
from datastreams.sinks.http_client import Client, Options
from datastreams.sinks.setting import Configured, required

if TYPE_CHECKING:
    from datastreams.sinks.soap_service import Service


class SoapRequest(msgspec.Struct, frozen=True):
    """`body` and each of `headers` is the value of an element: a dict, Struct or dataclass."""

    operation: str
    body: object = None
    headers: Mapping[str, object] = {}


class UsernameToken(NamedTuple):
    """WS-Security credentials. With `digest` the password itself is not sent."""

    username: Configured
    password: Configured
    digest: bool = False


class SoapSink[K, V](Sink[K, V]):
    """Makes one call for each record, with an `Idempotency-Key` that every attempt repeats.

    `send` names the operation that takes the record's value, or makes the request. `wsdl` is a
    file or a URL. `url` replaces the address in it, and `port` chooses among several.
    """

    def __init__(
        self,
        wsdl: Configured,
        send: str | Callable[[Record[K, V]], SoapRequest],
        *,
        delete: Callable[[Record[K, None]], SoapRequest] | None = None,
        url: Configured | None = None,
        port: str | None = None,
        token: UsernameToken | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._wsdl, self._send, self._delete = wsdl, send, delete
        self._port, self._token, self._options = port, token, options
        self._client = None if url is None else Client(url, **options)
        self._lock = threading.Lock()
        self._service: Service | None = None

    def open(self) -> None:
        with needs_extra("soap"):
            from datastreams.sinks.soap_service import Fetcher

        if self._client:
            self._client.open()
        if token := self._token:
            username = required(token.username, "the WS-Security user name")
            password = required(token.password, "the WS-Security password")
            self._token = UsernameToken(username, password, token.digest)
        self._fetcher = Fetcher(required(self._wsdl, "the WSDL"), self._client, self._options)
        # Mistakes in local files stop the start; whatever is remote waits for the first record.
        with contextlib.suppress(Unavailable):
            self._service = self._load()
        self._fetcher.online = True

    def send(self, record: Record[K, V]) -> None:
        make = self._send
        request = SoapRequest(make, record.value) if isinstance(make, str) else make(record)
        self._call(request, record.idempotency_key)

    def delete(self, record: Record[K, None]) -> None:
        if self._delete:
            self._call(self._delete(record), record.idempotency_key)
        else:
            super().delete(record)

    def _load(self) -> Service:
        from datastreams.sinks.soap_service import Service

        service = Service(self._fetcher, self._client, self._port, self._token)
        if isinstance(self._send, str):
            service.operation(self._send)
        return service

    def _call(self, request: SoapRequest, idempotency_key: str) -> None:
        if self._service is None:
            # Threads that queued up behind a fetch that hangs would each wait out a timeout.
            if not self._lock.acquire(timeout=self._options.get("timeout", 30)):
                raise Unavailable("The WSDL is still being fetched.")
            try:
                self._service = self._service or self._load()
            except ImproperlyConfigured as mistake:
                raise Blocked(str(mistake)) from None
            finally:
                self._lock.release()
        self._service.call(request, idempotency_key)
