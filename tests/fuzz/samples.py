"""A good input for each format and endpoint."""

import base64
import datetime as dt
import json
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec

from datastreams import StreamEvent, formats
from sourcesink.countries.traffic import CALL
from tests.formats.samples import ORDER, ORDER_SCHEMA, Order
from tests.support.services import AUTH

NOON = dt.datetime(2026, 3, 1, 12, tzinfo=dt.UTC)


class Row(msgspec.Struct):
    id: int
    price: Decimal
    at: dt.datetime
    day: dt.date
    opens: dt.time
    took: dt.timedelta
    ratio: float
    days: list[dt.date]
    extra: formats.Jsonb


ROW = {
    "id": 1,
    "price": "13.50",
    "at": 1678479258884000,
    "day": 19000,
    "opens": 1000,
    "took": "P0Y0M1DT0H0M1.5S",
    "ratio": 0.5,
    "days": [1],
    "extra": '{"a": 1}',
}


def as_bytes(value):
    return json.dumps(value).encode()


def change(row):
    return {"before": None, "after": row, "op": "c", "source": {"ts_ms": 1}}


def _schema(name, value):
    """As Kafka Connect describes a value."""
    if name == "price":
        return {"type": "bytes", "name": "Decimal", "parameters": {"scale": "2"}}
    if isinstance(value, dict):
        return {"type": "struct", "fields": [{"field": k, **_schema(k, value[k])} for k in value]}
    return {"type": "string"}


def wrapped(payload):
    return {"schema": _schema("", payload), "payload": payload}


_VALUES = {"price": Decimal("1.5"), "days": [NOON.date()], "more": {"raw": b"\0"}, "ratio": 0.5}
EVENT = StreamEvent(uuid=UUID(int=1), type="t", event_time=NOON, ingest_time=NOON, values=_VALUES)
_WRITTEN = {
    "text": (formats.TEXT, "Grüße"),
    "int32": (formats.INT32, 7),
    "int64": (formats.INT64, 7),
    "number as text": (formats.Text(int), 73),
    "UUID as text": (formats.Text(UUID), UUID(int=1)),
    "JSON": (formats.Json(Order), ORDER),
    "untyped JSON": (formats.Json(dict[str, Any]), ROW),
    "Avro": (formats.Avro(ORDER_SCHEMA, Order), ORDER),
    "JSON event": (formats.EVENT_JSON, EVENT),
    "binary event": (formats.EVENT_BINARY, EVENT),
}
_KEY = formats.DebeziumKey(tuple[int, Decimal], "id", "price")
FORMATS = {name: (form, form.encode(value)) for name, (form, value) in _WRITTEN.items()} | {
    "Debezium": (formats.Debezium(Row), as_bytes(change(ROW))),
    "wrapped Debezium": (formats.Debezium(Row), as_bytes(wrapped(change(ROW | {"price": "BUY="})))),
    "Debezium key": (_KEY, as_bytes({"id": 1, "price": "13.50"})),
    "wrapped Debezium key": (_KEY, as_bytes(wrapped({"id": 1, "price": "BUY="}))),
}

CREDENTIALS = {"Authorization": "Basic " + base64.b64encode(":".join(AUTH).encode()).decode()}
_RECORD_CHANGE = f"""<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Header/><Body>
<recordChange xmlns="urn:sourcesink:orders"><kind>insert</kind>
<changedAt>2026-03-01T12:00:00Z</changedAt><id>{UUID(int=1)}</id><productName>Desk</productName>
<productQuantity>1</productQuantity><orderState>0</orderState></recordChange></Body></Envelope>"""
#: By path: the content type and the body.
POSTS = {
    "/ws": ("text/xml", CALL.format("Spain").encode()),
    "/ws/orders": ("text/xml", _RECORD_CHANGE.encode()),
    "/rest/orderproduct": ("application/json", as_bytes({"payload": change(ROW)})),
    "/simulate": ("application/json", as_bytes({"customer": 1, "count": 1})),
}


def is_client_error(response):
    """SOAP 1.1 sends even the caller's own faults with status 500."""
    if response.status_code == 500:
        return b":Client" in response.content
    return 400 <= response.status_code < 500
