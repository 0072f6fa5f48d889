"""What is on the topics, and how one becomes another."""

import math
import re
from datetime import datetime
from decimal import Decimal

import msgspec

from datastreams import Reject
from sourcesink.payments.dates import parse_date

MAX_PRICE = 10**15


class _Purchase[Date](msgspec.Struct, rename="camel", omit_defaults=True, kw_only=True, gc=False):
    first_name: str
    last_name: str
    card_number: str
    customer_id: str
    item_purchased: str
    order_id: str | int | None = None
    quantity: int
    price: Decimal
    purchase_date: Date
    zip_code: str


class Transaction(_Purchase[str], gc=False):
    """As it comes in: the whole card number, and the date in any of its forms."""

    def time(self) -> datetime:
        return parse_date(self.purchase_date)


class Purchase(_Purchase[datetime], gc=False):
    """With the card number masked."""


class Pattern(msgspec.Struct, rename="camel", gc=False):
    zip_code: str
    item: str
    date: datetime


class Reward(msgspec.Struct, rename="camel", gc=False):
    customer_name: str
    purchase_total: Decimal
    current_reward_points: int
    total_reward_points: int


class Correlated(msgspec.Struct, rename="camel"):
    customer_name: str
    items_purchased: tuple[str, str]
    total_amount: Decimal
    first_purchase_time: datetime
    second_purchase_time: datetime


_card_digits = re.compile(r"[0-9]{13,19}").fullmatch


def masked(_key: bytes, sent: Transaction) -> tuple[str, Purchase]:
    """Keyed by customer, since a producer may send any key, or none."""
    digits = "".join(sent.card_number.replace("-", "").split())
    if not _card_digits(digits):
        raise Reject("cardNumber must have 13 to 19 digits, with only dashes or spaces between.")
    if not (sent.price.is_finite() and -MAX_PRICE < sent.price < MAX_PRICE):
        raise Reject(f"price must be a number below {MAX_PRICE}.")
    return sent.customer_id, Purchase(
        first_name=sent.first_name,
        last_name=sent.last_name,
        card_number=f"xxxx-xxxx-xxxx-{digits[-4:]}",
        customer_id=sent.customer_id,
        item_purchased=sent.item_purchased,
        order_id=sent.order_id,
        quantity=sent.quantity,
        price=sent.price,
        purchase_date=sent.time(),
        zip_code=sent.zip_code,
    )


def pattern(purchase: Purchase) -> Pattern:
    return Pattern(purchase.zip_code, purchase.item_purchased, purchase.purchase_date)


def reward(purchase: Purchase) -> Reward:
    """As for a customer's first purchase."""
    total = purchase.price * purchase.quantity
    points = math.floor(total)
    return Reward(f"{purchase.last_name},{purchase.first_name}", total, points, points)


def add_points(earlier: Reward, new: Reward) -> Reward:
    total = earlier.total_reward_points + new.current_reward_points
    return Reward(new.customer_name, new.purchase_total, new.current_reward_points, total)


def is_computer(purchase: Purchase) -> bool:
    return "Computer" in purchase.item_purchased


def is_bag(purchase: Purchase) -> bool:
    return "Bag" in purchase.item_purchased


def correlate(pair: tuple[Purchase, Purchase]) -> list[Correlated]:
    computer, bag = pair
    if computer == bag:  # a "Computer Bag" does not go with itself
        return []
    return [
        Correlated(
            f"{computer.first_name} {computer.last_name}",
            (computer.item_purchased, bag.item_purchased),
            computer.price * computer.quantity + bag.price * bag.quantity,
            computer.purchase_date,
            bag.purchase_date,
        )
    ]
