"""Schemas and values that the Avro tests share. `ORDER` is also what java/Peer.java writes."""

import enum
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import msgspec

ORDER_SCHEMA = Path(__file__).with_name("order.avsc")
DATE = {"type": "int", "logicalType": "date"}
MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2}
MILLIS = {"type": "long", "logicalType": "timestamp-millis"}


class State(enum.Enum):
    OPEN = "OPEN"
    SENT = "SENT"


class Line(msgspec.Struct):
    item: str
    price: Decimal


class Order(msgspec.Struct):
    id: UUID
    number: int
    count: int
    paid: bool
    weight: float
    ratio: float
    state: State
    note: str | None
    total: Decimal
    day: date
    opens: time
    placed: datetime
    shipped: datetime | None
    local: datetime
    lines: list[Line]
    tags: dict[str, bytes]


ORDER = Order(
    id=UUID("0b1c6e0e-5a53-4a0e-9d5c-3f1f6c1d2a77"),
    number=-(2**63),
    count=2**31 - 1,
    paid=True,
    weight=1.5,
    ratio=0.1,
    state=State.SENT,
    note=None,
    total=Decimal("12345678901234567890123456789.0128"),
    day=date(1969, 12, 31),
    opens=time(23, 59, 59, 999_000),
    placed=datetime(1960, 2, 29, 1, 2, 3, 4000, UTC),
    shipped=datetime(2026, 3, 1, 9, 30, 0, 123_456, UTC),
    local=datetime.fromisoformat("2026-03-29T02:30:00.000001"),
    lines=[Line("Grüße 🌿", Decimal("-12.30"))] * 2,
    tags={"raw": b"\0\xff"},
)


def record(called="Thing", /, **fields):
    """A field is a type, or a type and more of its attributes in a tuple."""
    pairs = {name: each if type(each) is tuple else (each, {}) for name, each in fields.items()}
    listed = [{"name": name, "type": kind, **more} for name, (kind, more) in pairs.items()]
    return {"type": "record", "name": called, "fields": listed}


def array(items):
    return {"type": "array", "items": items}


def enumeration(*symbols, **more):
    return {"type": "enum", "name": "Choice", "symbols": list(symbols), **more}
