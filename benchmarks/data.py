"""Seeded inputs. The same arguments always give the same records, but for their dates."""

import random
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import msgspec
from confluent_kafka import Message

type Record = tuple[bytes, bytes]

encode = msgspec.json.Encoder(decimal_format="number").encode
decode = msgspec.json.Decoder(float_hook=Decimal).decode

ENVELOPE = (
    b'{"before":%b,"after":%b,"source":{"version":"3.6.3.Final","connector":"postgresql",'
    b'"name":"shop","ts_ms":%d,"snapshot":"false","db":"shop","sequence":"[null,\\"%d\\"]",'
    b'"ts_us":%d000,"ts_ns":%d000000,"schema":"public","table":"%b","txId":751,"lsn":%d,'
    b'"xmin":null},"transaction":null,"op":"%b","ts_ms":%d,"ts_us":%d000,"ts_ns":%d000000}'
)
NOW = time.time_ns() // 10**6
#: A tenth are computers and a tenth bags.
ITEMS = ("Desk Computer", "Laptop Bag", *(f"Garden Chair {number}" for number in range(8)))
PURCHASE_GAP = timedelta(milliseconds=10)


def values[T](messages: list[Message], kind: type[T]) -> list[T]:
    decode = msgspec.json.Decoder(kind).decode
    return [decode(message.value() or b"") for message in messages]


def uuid(number: int) -> bytes:
    return b"%08x-0000-4000-8000-%012x" % (number * 2654435761 % 2**32, number)


def change(table: bytes, op: bytes, lsn: int, before: bytes, after: bytes) -> bytes:
    """Return a change as Debezium writes it. A row that is absent is b"null"."""
    return ENVELOPE % (before, after, NOW, lsn, NOW, NOW, table, lsn, op, NOW, NOW, NOW)


def order_changes(count: int, keys: int) -> Iterator[Record]:
    """Change number n has the quantity n, and is to row n modulo `keys`."""
    row = b'{"id":"%b","product_name":"Garden Chair","product_quantity":%d,"order_state":0}'
    for number in range(count):
        key = uuid(number % keys)
        after = row % (key, number)
        yield b'{"id":"%b"}' % key, change(b"order_product", b"u", number, b"null", after)


def countries(count: int) -> Iterator[Record]:
    """Record number n has the population n."""
    row = b'{"id":"%b","name":"Spain","population":%d,"capital":"Madrid","currency":"EUR"}'
    return ((key := uuid(number), row % (key, number)) for number in range(count))


def flights(count: int) -> Iterator[Record]:
    row = b'{"id":"%b","from":"Ghent","to":"Porto","length":%d,"airline":"Tern","price":89.90}'
    return ((key := uuid(number), row % (key, number)) for number in range(count))


class Purchase(msgspec.Struct, rename="camel", gc=False):
    first_name: str
    last_name: str
    card_number: str
    customer_id: str
    item_purchased: str
    quantity: int
    price: Decimal
    purchase_date: datetime
    zip_code: str

    def record(self) -> Record:
        return self.customer_id.encode(), encode(self)


def shopping(count: int, items: tuple[str, ...] = ITEMS, customers: int = 50_000) -> list[Purchase]:
    """Return purchases in order of date, the last of them just now."""
    pick = random.Random(1).random
    first = datetime.now(UTC).replace(microsecond=0) - count * PURCHASE_GAP
    people = [
        (f"First{n}", f"Last{n}", f"4000-1234-5678-{n % 10_000:04}", f"customer-{n}")
        for n in range(customers)
    ]
    prices = [Decimal(cents).scaleb(-2) for cents in range(199, 99_999, 37)]
    return [
        Purchase(
            *people[int(pick() * customers)],
            items[int(pick() * len(items))],
            1 + number % 3,
            prices[int(pick() * len(prices))],
            first + number * PURCHASE_GAP,
            "47514",
        )
        for number in range(count)
    ]


def purchases(count: int) -> list[Record]:
    """Return records for the topic `transaction`."""
    return [purchase.record() for purchase in shopping(count)]


class Shop:
    """About `count` changes to orders and their items, and the rows that they leave.

    Each order gets four items; then an earlier item is changed, moved or deleted.
    """

    def __init__(self, count: int) -> None:
        self.orders: list[Record] = []
        self.item_changes: list[tuple[bytes, bytes | None]] = []
        self.items: dict[int, dict[str, Any]] = {}
        pick = random.Random(1).randrange
        order = b'{"id":%d,"customer_id":"customer-%d","order_status":null,"order_ts":%d}'
        for number in range(max(1, count // 6)):
            after = order % (number, number, 1678479258884000)
            value = change(b"orders", b"c", number, b"null", after)
            self.orders.append((b'{"id":%d}' % number, value))
            for id in range(4 * number, 4 * number + 4):
                price = f"{pick(1, 500)}.{pick(100):02}"
                item = {"id": id, "order_id": number, "product_code": "P-17", "price": price}
                self._set(id, item | {"quantity": 1 + id % 3})
            if old := self.items.get(id := pick(4 * number + 4)):
                edits = (old | {"quantity": 9}, old | {"order_id": pick(number + 1)}, None)
                self._set(id, edits[number % 3])

    def _set(self, id: int, after: dict[str, Any] | None) -> None:
        before, key = self.items.pop(id, None), b'{"id":%d}' % id
        op = b"c" if before is None else b"u" if after else b"d"
        lsn = len(self.item_changes)
        self.item_changes.append(
            (key, change(b"line_item", op, lsn, encode(before), encode(after)))
        )
        if after:
            self.items[id] = after
        else:
            self.item_changes.append((key, None))


def scrambled(number: int) -> bytes:
    """Keys that are neighbours in time must not be neighbours in a store."""
    return b"%08x-%d" % (number * 2654435761 % 2**32, number)


def readings(count: int, keys: int, size: int = 100) -> Iterator[Record]:
    """Record number n has about `size` bytes of noise, and the key n modulo `keys`, scrambled."""
    noise = random.Random(1).randbytes(2**20).hex().encode()
    for number in range(count):
        start = number * 104_729 % 2**20
        text = noise[start : start + size - 22]
        yield scrambled(number % keys), b'{"n":%d,"text":"%b"}' % (number, text)
