"""What a sale earns: a share of its total, by the status in force when it last changed."""

from datetime import datetime
from decimal import ROUND_HALF_EVEN, Decimal
from typing import Any

import msgspec

from datastreams import Change, Reject
from sourcesink.retail.sales import Sold, committed_at

RATES = {"silver": Decimal("0.01"), "gold": Decimal("0.02"), "platinum": Decimal("0.04")}
CENT = Decimal("0.01")


class History(msgspec.Struct, frozen=True):
    """A customer's statuses, by the time from which each is in force.

    With all of them at hand, a sale earns the same whether it arrives before them or after.
    """

    since: dict[int, str] = {}

    def status_at(self, time: int) -> str:
        return self.since[max(start for start in self.since if start <= time)]


class Earned(msgspec.Struct, frozen=True):
    sale_id: int
    customer_id: int
    date: datetime
    amount: Decimal
    status: str
    cashback: Decimal


def note_status(history: History, change: Change[Any]) -> History:
    if change.after is None:
        return history
    status, at = change.after.status.strip().lower(), committed_at(change)
    if status not in RATES:
        raise Reject(f"The status {change.after.status!r} is none of {', '.join(RATES)}.")
    if not history.since:  # The earliest known status counts for all that came before it.
        return History({0: status})
    return history if history.status_at(at) == status else History(history.since | {at: status})


def customer_of(sold: Sold) -> int:
    return sold.customer_id


def as_expense(pair: tuple[Sold, History]) -> Earned:
    sold, history = pair
    status = history.status_at(sold.changed_at)
    cashback = (sold.total * RATES[status]).quantize(CENT, ROUND_HALF_EVEN)
    return Earned(sold.sale_id, sold.customer_id, sold.date, sold.total, status, cashback)
