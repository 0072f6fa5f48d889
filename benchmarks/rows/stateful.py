"""Topics to topics, exactly once: the payments and order-totals examples, and the join alone."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial

import msgspec

from benchmarks import data, twins
from benchmarks.data import values
from benchmarks.harness import OURS, Figures, Process, Run, at_least, benchmark, check
from benchmarks.harness.transforms import Inputs, Outputs, transform
from benchmarks.twins import KAFKA_STREAMS, QUIX

WINDOW = timedelta(minutes=20)
PAIRS = "correlated-transactions"

type Work = tuple[Inputs, Sequence[str], Callable[[Outputs], None]]


class Pattern(msgspec.Struct, rename="camel", gc=False):
    zip_code: str
    item: str
    date: datetime


class Reward(msgspec.Struct, rename="camel", gc=False):
    customer_name: str
    purchase_total: Decimal
    current_reward_points: int
    total_reward_points: int


class Pair(msgspec.Struct, rename="camel", frozen=True, gc=False):
    customer_name: str
    items_purchased: tuple[str, str]
    total_amount: Decimal
    first_purchase_time: datetime
    second_purchase_time: datetime


def check_pairs(bought: list[data.Purchase], outputs: Outputs) -> None:
    bags = defaultdict(list)
    for bag in bought:
        if "Bag" in bag.item_purchased:
            bags[bag.customer_id].append(bag)
    expected = Counter(
        Pair(
            f"{computer.first_name} {computer.last_name}",
            (computer.item_purchased, bag.item_purchased),
            computer.price * computer.quantity + bag.price * bag.quantity,
            computer.purchase_date,
            bag.purchase_date,
        )
        for computer in bought
        if "Computer" in computer.item_purchased
        for bag in bags[computer.customer_id]
        if abs(computer.purchase_date - bag.purchase_date) <= WINDOW
    )
    got = Counter(values(outputs[PAIRS], Pair))
    check(
        got.items() == expected.items(), f"{got.total():,} pairs, not the {expected.total():,} due."
    )


def check_payments(bought: list[data.Purchase], outputs: Outputs) -> None:
    # Dates are unique, so they put the partitions back in one order.
    masked = sorted(values(outputs["transactions"], data.Purchase), key=lambda p: p.purchase_date)
    expected = [
        msgspec.structs.replace(p, card_number=f"xxxx-xxxx-xxxx-{p.card_number[-4:]}")
        for p in bought
    ]
    check(masked == expected, "The masked purchases are wrong.")
    patterns = sorted(values(outputs["patterns"], Pattern), key=lambda pattern: pattern.date)
    right = [Pattern(p.zip_code, p.item_purchased, p.purchase_date) for p in bought]
    check(patterns == right, "The patterns are wrong.")

    due, got = defaultdict[bytes | None, list[Reward]](list), defaultdict(list)
    for p in bought:
        total, earlier = p.price * p.quantity, due[p.customer_id.encode()]
        points = int(total) + (earlier[-1].total_reward_points if earlier else 0)
        earlier.append(Reward(f"{p.last_name},{p.first_name}", total, int(total), points))
    for message, reward in zip(outputs["rewards"], values(outputs["rewards"], Reward), strict=True):
        got[message.key()].append(reward)
    check(got == due, "The rewards are wrong.")
    check_pairs(bought, outputs)


def payments(size: int) -> Work:
    bought = data.shopping(size)
    inputs = {"transaction": [purchase.record() for purchase in bought]}
    return inputs, ["transactions", "patterns", "rewards", PAIRS], partial(check_payments, bought)


def windowed_join(size: int) -> Work:
    # With this many customers, a computer meets about one bag.
    bought = data.shopping(size, data.ITEMS[:2], customers=120_000)
    inputs = {
        topic: [
            # Quix merges its inputs by Kafka's timestamp, and misses pairs that come out of order.
            (*purchase.record(), round(purchase.purchase_date.timestamp() * 1000))
            for purchase in bought
            if purchase.item_purchased == item
        ]
        for topic, item in zip(("computers", "bags"), data.ITEMS, strict=False)
    }
    return inputs, [PAIRS], partial(check_pairs, bought)


def order_totals(size: int) -> Work:
    shop = data.Shop(size)

    def verify(outputs: Outputs) -> None:
        totals = defaultdict[int, Decimal](Decimal)
        for item in shop.items.values():
            totals[item["order_id"]] += Decimal(item["price"]) * item["quantity"]
        date = "2023-03-10T20:14:18.884+0000"
        expected = {
            id.to_bytes(8): {
                "orderId": id,
                "customer": f"customer-{id}",
                "date": date,
                "total": total,
            }
            for id, total in totals.items()
        }
        last = {message.key(): message.value() for message in outputs["globex.order-aggregated"]}
        got = {key: data.decode(value) for key, value in last.items() if value}
        check(got == expected, "The totals are wrong.")

    inputs: Inputs = {
        "connect.orders": shop.orders,
        "connect.line_item": shop.item_changes,
    }
    return inputs, ["globex.order-aggregated"], verify


def ours(name: str, run: Run) -> Process:
    if name == "payments":
        return run.start("run", "--only", name)
    own = {"windowed-join": "join", "order-totals": "totals"}[name]
    return run.start("run", "--only", own, pipelines=f"benchmarks.pipelines.{own}")


def sides(
    name: str, work: Callable[[int], Work], *names: str
) -> dict[str, Callable[[Run], Figures]]:
    def measure(side: str, run: Run) -> Figures:
        if side == QUIX:  # it has no compiler to warm up, and its join needs both topics at once
            return transform(run, lambda: twins.quix(run, name), *work(run.size), warm_up=0)
        if side == KAFKA_STREAMS:
            start = partial(twins.kafka_streams, run, name)
            return transform(run, start, *work(run.size), warm_up=twins.JVM_WARM_UP)
        return transform(run, lambda: ours(name, run), *work(run.size))

    return {side: partial(measure, side) for side in names}


benchmark(
    "payments",
    "Payments",
    size=600_000,
    sides=sides("payments", payments, OURS, KAFKA_STREAMS, QUIX),
    shares={OURS: 0.5, QUIX: 0.1},
    targets=[at_least("rate", 4, of=QUIX), at_least("rate", 1, of=KAFKA_STREAMS)],
)
benchmark(
    "windowed-join",
    "Windowed join",
    size=500_000,
    sides=sides("windowed-join", windowed_join, OURS, KAFKA_STREAMS, QUIX),
    shares={QUIX: 0.2},
    targets=[at_least("rate", 3, of=QUIX), at_least("rate", 1, of=KAFKA_STREAMS)],
)
benchmark(
    "order-totals",
    "Order totals",
    size=300_000,
    sides=sides("order-totals", order_totals, OURS, KAFKA_STREAMS),
    targets=[at_least("rate", 2, of=KAFKA_STREAMS)],
)
