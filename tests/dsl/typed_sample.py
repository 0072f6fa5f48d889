from datetime import timedelta
from typing import assert_type

import msgspec

from datastreams import (
    Change,
    Child,
    Flow,
    Processor,
    Record,
    Session,
    Store,
    Stream,
    Table,
    Topic,
    Tumbling,
    Windowed,
    formats,
)


class Item(msgspec.Struct):
    order: int


MINUTE = timedelta(minutes=1)
items = Topic("items", key=str, value=Item)
orders = Topic("orders", key=formats.INT64, value=str)
changes = Topic("changes", key=str, value=Change[Item])


def takes_text(record: Record[str, str]) -> None: ...


class Counting(Processor[str, Item]):
    counts = Store("counts", key=str, value=int)
    totals = Child(key=str, value=int)

    def process(self, key: str, value: Item) -> None:
        self.counts.put(key, "one")  # type: ignore[arg-type]
        self.forward(self.totals, key, "one")  # type: ignore[misc]


def build(flow: Flow) -> None:
    stream, table = flow.stream(items), flow.table(items)
    assert_type(flow.table(changes), Table[str, Item])
    assert_type(stream.select_key(lambda item: item.order), Stream[int, Item])
    assert_type(stream.left_join(table, name="j"), Stream[str, tuple[Item, Item | None]])
    assert_type(stream.process(Counting, name="p")[Counting.totals], Stream[str, int])
    windows = stream.group_by_key().window(Tumbling(MINUTE, grace=MINUTE))
    assert_type(windows.count(name="n"), Table[Windowed[str], int])
    joined = table.join(flow.table(orders), on=lambda item: item.order, name="j")
    assert_type(joined.group_by_foreign_key().count(name="n"), Table[int, int])

    items.publish("k", "text")  # type: ignore[arg-type]
    stream.to(orders)  # type: ignore[arg-type]
    stream.to(takes_text)  # type: ignore[arg-type]
    stream.map_values(lambda item: item.price)  # type: ignore[attr-defined]
    stream.count(name="n")  # type: ignore[attr-defined]
    stream.join(stream, name="j")  # type: ignore[call-overload]
    stream.join(flow.table(orders), name="j")  # type: ignore[arg-type]
    table.select_key(str)  # type: ignore[attr-defined]
    table.join(table, name="j").group_by_foreign_key()  # type: ignore[attr-defined]
    table.group_by(str).aggregate(int, add=lambda n, _: n, name="n")  # type: ignore[call-arg]
    sessions = stream.group_by_key().sessions(Session(MINUTE, grace=MINUTE))
    sessions.aggregate(int, add=lambda n, _: n, name="n")  # type: ignore[call-arg]
    flow.stream(orders).process(Counting, name="p")  # type: ignore[arg-type]
