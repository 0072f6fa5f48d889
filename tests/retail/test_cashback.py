"""The rules of `cashback`, in the broker-free driver."""

from collections import Counter
from datetime import datetime
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datastreams import Change
from datastreams.formats.change import Origin
from datastreams.testing import Driver
from sourcesink.retail import streams
from sourcesink.retail.sales import ItemRow, SaleRow

DAY = datetime.fromisoformat("2026-03-01T09:30:00.000001")
CUSTOMERS, SALES, ITEMS = streams.customer_changes, streams.sale_changes, streams.item_changes
#: What a delete gives as the old row, which the pipeline must not go by.
UNRELIABLE = {SALES: SaleRow(0, 0, DAY), ITEMS: ItemRow(0, 0, 0, Decimal(9), 9)}


def change(topic, key, row, at):
    """`at` is the commit time in seconds, or None for a backfilled row."""
    op = "r" if at is None else "d" if row is None else "u"
    microseconds = (1000 if at is None else at) * 10**6
    source = Origin(ts_ms=microseconds // 1000, ts_us=microseconds)
    return topic, key, Change(None if row else UNRELIABLE[topic], row, op, source)


def customer(key, status, at):
    return change(CUSTOMERS, key, CUSTOMERS.value.row(key, "A shop", status), at)


def sale(key, customer_id, at):
    return change(SALES, key, customer_id and SaleRow(key, customer_id, DAY), at)


def item(key, sale_id, price, at, quantity=1):
    return change(ITEMS, key, sale_id and ItemRow(key, sale_id, 1, Decimal(price), quantity), at)


class Shop(Driver):
    def __init__(self):
        super().__init__(streams.cashback)

    def take(self, *changes):
        for each in changes:
            self.send(*each)
        return self.wallets

    @property
    def wallets(self):
        sums = Counter()
        for earned in {record.key: record.value for record in self.delivered()}.values():
            if earned:
                sums[earned.customer_id] += earned.cashback
        return {key: str(amount) for key, amount in sums.items()}


@pytest.fixture
def shop():
    with Shop() as driver:
        yield driver


def test_each_sale_is_rounded_by_itself(shop):
    shop.take(customer(1, "Silver", 1))
    for key, total in enumerate(["699.48", "576.48", "468.24", "918.95", "1423.35"], 1):
        shop.take(sale(key, 1, 2), item(key, key, total, 2))
    assert shop.wallets == {1: "40.85"}


@pytest.mark.parametrize(
    ("status", "total", "earns"),
    [("silver", "2.50", "0.02"), ("silver", "3.50", "0.04"), (" GOLD ", "100", "2.00")],
)
def test_halves_go_to_the_even_cent(shop, status, total, earns):
    assert shop.take(customer(1, status, 1), sale(1, 1, 2), item(1, 1, total, 2)) == {1: earns}


def test_the_status_counts_as_of_the_last_change(shop):
    first = customer(1, "silver", 1), sale(1, 1, 2), item(1, 1, "100", 2), item(2, 1, "50", 2, 2)
    assert shop.take(*first) == {1: "2.00"}
    assert shop.take(customer(1, "gold", 3)) == {1: "2.00"}
    assert shop.take(sale(1, 1, 4), item(1, 1, "100", 4)) == {1: "2.00"}, "nothing changed"
    assert shop.take(item(2, None, "0", 6)) == {1: "2.00"}, "100.00, as gold"
    assert shop.take(customer(1, "platinum", 5)) == {1: "4.00"}, "late, but from before the edit"
    assert shop.take(sale(1, None, 7)) == {}


def test_a_backfilled_sale_earns_at_the_earliest_known_status(shop):
    assert shop.take(sale(1, 1, None), item(1, 1, "100", None)) == {}
    assert shop.take(customer(1, "gold", None), customer(1, "platinum", 5)) == {1: "2.00"}
    assert shop.take(item(1, 1, "200", 6)) == {1: "8.00"}
    again = customer(1, "platinum", None), sale(1, 1, None), item(1, 1, "200", None)
    assert shop.take(*again) == {1: "8.00"}


def test_the_topics_between(shop):
    shop.take(item(1, 7, "13.50", 1), sale(7, 1, 1), item(2, 7, "2.75", 1, 2), sale(7, None, 2))

    def wire(topic):
        return [topic.encode(key, value)[1:3] for key, value in shop.read(topic)]

    start = b'{"sale_id":7,"customer_id":1,"date":1772357400000001,"total":'
    totals = [start + b'"13.50"}', start + b'"19.00"}', None]
    assert wire(streams.sale_totals) == [(b"\0\0\0\0\0\0\0\7", value) for value in totals]
    events = [b'{"sale_id":7,"op":"%c"}' % op for op in b"cud"]
    assert wire(streams.expense_events) == [(b"7", value) for value in events]


def test_an_unknown_status_is_a_dead_letter(shop):
    assert shop.take(customer(1, "bronze", 1), sale(1, 1, 2), item(1, 1, "100", 2)) == {}
    assert "'bronze' is none of silver, gold, platinum" in shop.dead_letters[0].error
    shop.take(customer(1, "gold", 3))
    shop.discard()
    assert shop.wallets == {1: "2.00"}


PERCENT = {"silver": 1, "gold": 2, "platinum": 4}
few = st.integers(1, 2)
edits = st.one_of(
    st.tuples(st.just(customer), few, st.sampled_from(sorted(PERCENT))),
    st.tuples(st.just(sale), few, st.sampled_from([1, 2, None])),
    st.tuples(
        *(st.just(item), st.integers(1, 3), st.sampled_from([1, 2, None])),
        st.sampled_from(["12.50", "333.33"]),
    ),
)


def in_commit_order(changes):
    """The same rules, for a reader who sees each change as it is made."""
    rows, earned_as = {CUSTOMERS: {}, SALES: {}, ITEMS: {}}, {}
    for topic, key, made in changes:
        old, rows[topic][key] = rows[topic].get(key), made.after
        if topic is not CUSTOMERS and old != made.after:
            for row in filter(None, [old, made.after]):
                if touched := rows[SALES].get(row.sale_id):
                    earned_as[row.sale_id] = rows[CUSTOMERS][touched.customer_id].status
    cents = Counter()
    for row in filter(None, rows[SALES].values()):
        if prices := [i.price for i in rows[ITEMS].values() if i and i.sale_id == row.sale_id]:
            cents[row.customer_id] += round(Fraction(sum(prices)) * PERCENT[earned_as[row.sale_id]])
    return {key: f"{Decimal(amount) / 100:.2f}" for key, amount in cents.items()}


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(later=st.lists(edits, min_size=6, max_size=14), chance=st.randoms(use_true_random=True))
def test_order_of_arrival_repeats_and_crashes_change_nothing(later, chance):
    start = [(customer, 1, "silver"), (customer, 2, "gold"), (sale, 1, 1), (item, 4, 1, "100")]
    changes = [make(*arguments, at) for at, (make, *arguments) in enumerate(start + later, 1)]
    # After a crash a capture sends its last changes again. Only each row's order is kept.
    lanes = {}
    for each in changes + changes[chance.randrange(len(changes)) :]:
        lanes.setdefault(each[:2], []).append(each)
    with Shop() as shop:
        while waiting := [lane for lane in lanes.values() if lane]:
            shop.send(*chance.choice(waiting).pop(0))
            if chance.random() < 0.05:
                shop.crash()
        assert (shop.wallets, shop.parked) == (in_commit_order(changes), [])
