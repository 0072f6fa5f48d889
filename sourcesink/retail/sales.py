"""Folds the changes to a sale and its items into its total, and the time of its last change."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal

import msgspec

from datastreams import Change, Child, Processor, Store

type Operation = Literal["c", "u", "d"]
EPOCH = datetime.fromtimestamp(0, UTC)
NOTHING = Decimal("0.00")


class SaleRow(msgspec.Struct, frozen=True):
    sale_id: int
    customer_id: int
    date: datetime


class ItemRow(msgspec.Struct, frozen=True):
    line_item_id: int
    sale_id: int
    product_id: int
    price: Decimal
    quantity: int


class Edit(msgspec.Struct, frozen=True):
    """A change to a sale's own row, or else what a change to an item adds to the sale."""

    at: int
    of_sale: bool = False
    sale: SaleRow | None = None
    amount: Decimal = NOTHING
    items: int = 0


class Basket(msgspec.Struct, frozen=True):
    """What is known of a sale, whose items may come before it."""

    sale: SaleRow | None = None
    total: Decimal = NOTHING
    items: int = 0
    changed_at: int = 0
    #: What the latest edit did to the expense, if anything.
    op: Operation | None = None


class Sold(msgspec.Struct, frozen=True):
    sale_id: int
    customer_id: int
    date: datetime
    total: Decimal
    changed_at: int


class SaleTotal(msgspec.Struct, frozen=True):
    sale_id: int
    customer_id: int
    #: Microseconds since 1970.
    date: int
    total: Decimal


class ExpenseEvent(msgspec.Struct, frozen=True):
    sale_id: int
    op: Operation


def committed_at(change: Change[Any]) -> int:
    """In microseconds since 1970."""
    return change.source.ts_us or change.source.ts_ms * 1000


def changed_at(change: Change[Any]) -> int:
    """A backfilled row last changed at some time before all that is known."""
    return 0 if change.op == "r" else committed_at(change)


class Items(Processor[int, Change[ItemRow]]):
    """A table would do for the sums, but would not tell when an item left its sale."""

    rows = Store("item-rows", key=int, value=ItemRow)
    edits = Child(key=int, value=Edit)

    def process(self, key: int, change: Change[ItemRow]) -> None:
        # From the store and not from `before`, since a change may come twice.
        old, new, at = self.rows.get(key), change.after, changed_at(change)
        if old == new:
            return
        edits: dict[int, Edit] = {}
        for row, sign in (old, -1), (new, 1):
            if row:
                edit = edits.get(row.sale_id, Edit(at))
                amount = edit.amount + sign * row.price * row.quantity
                edits[row.sale_id] = Edit(at, amount=amount, items=edit.items + sign)
        for sale_id, edit in edits.items():
            self.forward(self.edits, sale_id, edit)
        if new:
            self.rows.put(key, new)
        else:
            self.rows.delete(key)


def sale_edit(change: Change[SaleRow]) -> Edit:
    return Edit(changed_at(change), of_sale=True, sale=change.after)


def is_sold(basket: Basket) -> bool:
    return basket.sale is not None and basket.items > 0


def apply(old: Basket, edit: Edit) -> Basket:
    if edit.of_sale and edit.sale == old.sale:
        return msgspec.structs.replace(old, op=None)
    sale = edit.sale if edit.of_sale else old.sale
    # The greatest time is the same in whatever order the edits come.
    new = Basket(
        sale, old.total + edit.amount, old.items + edit.items, max(old.changed_at, edit.at)
    )
    if is_sold(new):
        return msgspec.structs.replace(new, op="u" if is_sold(old) else "c")
    return msgspec.structs.replace(new, op="d" if is_sold(old) else None)


def expense_events(sale_id: int, basket: Basket) -> Iterator[tuple[int, ExpenseEvent]]:
    if basket.op:
        yield sale_id, ExpenseEvent(sale_id, basket.op)


def as_sold(basket: Basket) -> Sold:
    sale = basket.sale
    assert sale is not None
    date = sale.date if sale.date.tzinfo else sale.date.replace(tzinfo=UTC)
    return Sold(sale.sale_id, sale.customer_id, date, basket.total, basket.changed_at)


def as_total(sold: Sold) -> SaleTotal:
    microseconds = (sold.date - EPOCH) // timedelta(microseconds=1)
    return SaleTotal(sold.sale_id, sold.customer_id, microseconds, sold.total)
