"""Keeps an Elasticsearch or OpenSearch index equal to a stream's latest values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any, Unpack
from urllib.parse import quote

import msgspec

from datastreams.errors import Unavailable
from datastreams.records import Record
from datastreams.sinks.base import BatchSink
from datastreams.sinks.http_client import Client, Options, Response
from datastreams.sinks.http_errors import error_for
from datastreams.sinks.naming import as_text
from datastreams.sinks.setting import Configured

#: A server short of memory answers a large request with 429 for ever.
MAX_BULK_BYTES = 4 * 2**20
_BULK = "/_bulk?filter_path=items.*.status,items.*.error"
#: These come as 400, 403 or 404, but are the state of the index and no fault of a document.
_INDEX_IS_DOWN = {"cluster_block_exception", "index_closed_exception", "index_not_found_exception"}

_encode = msgspec.json.Encoder(decimal_format="number").encode


class _Item(msgspec.Struct, gc=False):
    status: int
    error: dict[str, Any] | None = None


class _Bulk(msgspec.Struct):
    items: list[dict[str, _Item]]


class _Hit[T](msgspec.Struct):
    source: T = msgspec.field(name="_source")


class _Hits[T](msgspec.Struct):
    hits: list[_Hit[T]]


class _Found[T](msgspec.Struct):
    hits: _Hits[T]


class SearchSink[K, V](BatchSink[K, V]):
    """Puts each value as the document whose id is its key; a delete removes the document.

    A missing index is created with `mappings` and `settings`. One that exists is never altered.
    """

    batch_size = 1000

    def __init__(
        self,
        url: Configured,
        index: str,
        *,
        mappings: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._client = Client(url, **options)
        self.index = index
        self._path = "/" + quote(index, safe="")
        self._definition = {"mappings": mappings or {}, "settings": settings or {}}
        self._exists = False

    def check(self) -> Iterable[str]:
        allowed = re.fullmatch(r'(?![-_+]|\.\.?$)[^\\/*?"<>|,#:\s]{1,255}', self.index)
        if not allowed or self.index != self.index.lower():
            yield f"The index name {self.index!r} must be lower-case letters, digits and dashes."

    def open(self) -> None:
        self._client.open()

    def send_batch(self, records: Sequence[Record[K, V | None]]) -> Mapping[int, Exception]:
        # No versions are sent: the stage keeps a key's order, and offsets can start again.
        lines = []
        for record in records:
            name = record.idempotency_key if record.key is None else as_text(record.key)
            if record.value is None:
                lines.append(b'{"delete":{"_id":%b}}\n' % _encode(name))
            else:
                # Only `msgspec.Raw` can bring a line break, and in JSON that is mere spacing.
                document = _encode(record.value).replace(b"\n", b" ")
                lines.append(b'{"index":{"_id":%b}}\n%b\n' % (_encode(name), document))
        self._create_index()
        return {
            index: error
            for index, (action, item) in enumerate(self._bulk(lines))
            if item.status >= 300 and (error := self._item_error(action, item))
        }

    def _create_index(self) -> None:
        if self._exists:
            return
        # Asking first lets an account that may not create indices write to one that is there.
        response = self._client.request("GET", f"{self._path}/_count?terminate_after=1")
        if response.status == 404:
            response = self._client.request("PUT", self._path, _encode(self._definition))
            if not response.ok and b"resource_already_exists_exception" not in response.body:
                # A 400 says what is wrong with the mappings, which hold no payload.
                words = response.body[:300] if response.status == 400 else b""
                raise Unavailable(
                    f"The index {self.index} cannot be created: {self._client} answered "
                    f"HTTP {response.status}. {words.decode(errors='replace')}"
                )
        elif not response.ok and response.status not in (400, 403):  # Closed, or write-only.
            raise self._client.error(response)
        self._exists = True

    def _bulk(self, lines: list[bytes]) -> list[tuple[str, _Item]]:
        if len(lines) > 1 and sum(map(len, lines)) > MAX_BULK_BYTES:
            half = len(lines) // 2
            return self._bulk(lines[:half]) + self._bulk(lines[half:])
        ndjson = {"Content-Type": "application/x-ndjson"}
        response = self._client.request("POST", self._path + _BULK, b"".join(lines), ndjson)
        results = [pair for item in self._read(response, _Bulk).items for pair in item.items()]
        if len(results) != len(lines):
            raise Unavailable(f"{self._client} did not answer for every document.")
        return results

    def _item_error(self, action: str, item: _Item) -> Exception | None:
        if action == "delete" and item.status == 404:
            return None
        kind = (item.error or {}).get("type")
        if kind in _INDEX_IS_DOWN:
            self._exists = False
            return Unavailable(f"The index {self.index} takes no writes: {kind}.")
        return error_for(item.status, f"The index {self.index}", body=_encode(item.error))

    def _read[T](self, response: Response, shape: type[T]) -> T:
        if not response.ok:
            raise self._client.error(response)
        try:
            return msgspec.json.Decoder(shape, float_hook=Decimal).decode(response.body)
        except msgspec.DecodeError as error:
            raise Unavailable(f"The answer of {self._client} is not what was expected.") from error

    def search[T](self, query: Mapping[str, Any], into: type[T], *, size: int = 20) -> list[T]:
        """Return the documents that match a query of the server's language, best first.

        Any thread of any process may call it. Raises `Unavailable` or `Doubtful` during an
        outage, and `Reject` for a query that the server refuses.
        """
        body = _encode({"query": query, "size": size})
        response = self._client.request(
            "POST", f"{self._path}/_search?ignore_unavailable=true", body
        )
        found = self._read(response, _Found[into])  # type: ignore[valid-type]
        return [hit.source for hit in found.hits.hits]
