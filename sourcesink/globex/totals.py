"""The rows that are read, the total that is written, and the arithmetic between."""

from datetime import UTC, datetime
from decimal import Decimal

import msgspec


class OrderRow(msgspec.Struct, gc=False):
    id: int
    customer_id: str
    order_status: str | None
    order_ts: datetime


class ItemRow(msgspec.Struct, gc=False):
    id: int
    order_id: int
    product_code: str
    price: Decimal
    quantity: int


class Total(msgspec.Struct, rename="camel", gc=False):
    order_id: int = 0
    customer: str = ""
    date: str = ""
    total: Decimal = Decimal(0)


def heading(order: OrderRow) -> Total:
    """Only what a total shows, so that a change of status goes no further."""
    utc = order.order_ts.astimezone(UTC) if order.order_ts.tzinfo else order.order_ts
    date = utc.replace(tzinfo=None).isoformat(timespec="milliseconds")
    return Total(order.id, order.customer_id, f"{date}+0000")


def add_item(so_far: Total, pair: tuple[ItemRow, Total]) -> Total:
    item, order = pair
    return msgspec.structs.replace(order, total=so_far.total + item.price * item.quantity)


def remove_item(so_far: Total, pair: tuple[ItemRow, Total]) -> Total:
    item, _ = pair
    return msgspec.structs.replace(so_far, total=so_far.total - item.price * item.quantity)
