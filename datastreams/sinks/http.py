"""Delivers records to a REST API, one by one or in batches."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, Unpack

import msgspec

from datastreams.errors import Reject
from datastreams.records import Record
from datastreams.sinks.base import BaseSink, BatchSink, Sink
from datastreams.sinks.http_client import Client, Options
from datastreams.sinks.http_request import Request, render_header, render_path
from datastreams.sinks.http_wire import Exchange, complete
from datastreams.sinks.setting import Configured

#: Only the status matters, so a longer answer is not read to its end.
_MAX_RESPONSE_BYTES = 256 * 1024

type Decimals = Literal["number", "string"]


class _Caller(BaseSink):
    def __init__(
        self, url: Configured, ok_statuses: Collection[int], decimals: Decimals, options: Options
    ) -> None:
        self._client = Client(url, max_bytes=_MAX_RESPONSE_BYTES, **options)
        self._ok_statuses = ok_statuses
        self._encode = msgspec.json.Encoder(decimal_format=decimals).encode

    def open(self) -> None:
        self._client.open()

    def _call(self, request: Request, idempotency_key: str) -> Exchange[None]:
        headers = {"Idempotency-Key": idempotency_key}
        for name, value in request.headers.items():
            headers[name] = render_header(value)
        body = request.body
        if body is not None and not isinstance(body, bytes):
            body = self._encode(body)
        path = render_path(request.path)
        response = yield from self._client.exchange(request.method, path, body, headers)
        if response.ok or response.status in self._ok_statuses:
            return
        if request.method != "DELETE" or response.status not in (404, 410):
            raise self._client.error(response)


class HttpSink[K, V](_Caller, Sink[K, V]):
    """Makes one call for each record: a POST of its value as JSON, or what `send` returns.

    `delete` makes the request for a record with no value. Success is 2xx, any of `ok_statuses`,
    or a 404 or 410 on DELETE. Each call has an `Idempotency-Key` that every attempt repeats.
    """

    def __init__(
        self,
        url: Configured,
        send: Callable[[Record[K, V]], Request] | None = None,
        *,
        delete: Callable[[Record[K, None]], Request] | None = None,
        ok_statuses: Collection[int] = (),
        decimals: Decimals = "number",
        **options: Unpack[Options],
    ) -> None:
        super().__init__(url, ok_statuses, decimals, options)
        self._send = send or (lambda record: Request("POST", body=record.value))
        self._delete: Callable[[Any], Any] = delete or super().delete

    def exchange(self, record: Record[K, Any]) -> Exchange[None]:
        """As `send` and `delete`, but the caller does the waiting."""
        make = self._delete if record.value is None else self._send
        return self._call(make(record), record.idempotency_key)

    def send(self, record: Record[K, V]) -> None:
        complete(self.exchange(record))

    def delete(self, record: Record[K, None]) -> None:
        complete(self.exchange(record))


class HttpBatchSink[K, V](_Caller, BatchSink[K, V]):
    """Makes one call for many records: a POST of their values as an array, or what `send` returns.

    The endpoint must take or refuse a batch whole. Records are grouped anew for each attempt, so
    to let it drop repeats, put each record's `idempotency_key` in its item.
    """

    def __init__(
        self,
        url: Configured,
        send: Callable[[Sequence[Record[K, V | None]]], Request] | None = None,
        *,
        batch_size: int = 100,
        ok_statuses: Collection[int] = (),
        decimals: Decimals = "number",
        **options: Unpack[Options],
    ) -> None:
        super().__init__(url, ok_statuses, decimals, options)
        self._send = send or self._post_values
        self.batch_size = batch_size

    def _post_values(self, records: Sequence[Record[K, V | None]]) -> Request:
        if any(record.value is None for record in records):
            raise Reject(
                f"The record has no value, which means a delete; give {self} a function that "
                "makes the request, or put .skip_deletes() before it."
            )
        return Request("POST", body=[record.value for record in records])

    def send_batch(self, records: Sequence[Record[K, V | None]]) -> Mapping[int, Exception]:
        keys = "".join(record.idempotency_key for record in records).encode()
        key = hashlib.blake2b(keys, digest_size=16).hexdigest()
        complete(self._call(self._send(records), key))
        return {}
