import json
from decimal import Decimal

import pytest

from datastreams.testing import Driver
from sourcesink.globex import streams
from tests.support.kafka import produce, read
from tests.support.waiting import eventually

TOTAL = {"orderId": 73, "customer": "c1", "date": "2023-03-10T20:14:18.884+0000"}


def totals(records):
    pairs = ((int.from_bytes(record.key()), record.value()) for record in records)
    return [(key, value and json.loads(value, parse_float=Decimal)) for key, value in pairs]


def schema(value):
    if not isinstance(value, dict):
        return {"type": "int64" if isinstance(value, int) else "string"}
    return {"type": "struct", "fields": [{"field": k, **schema(v)} for k, v in value.items()]}


@pytest.mark.parametrize("wrapped", [False, True])
def test_topics_written_by_kafka_connect(wrapped):
    driver = Driver(streams.order_totals)

    def change(topic, op, row):
        sides = {"before": row, "after": None} if op == "d" else {"before": None, "after": row}
        parts = [{"id": row["id"]}, sides | {"op": op, "source": {"ts_ms": 1}}]
        if wrapped:
            parts = [{"schema": schema(part), "payload": part} for part in parts]
        key, value = (json.dumps(part).encode() for part in parts)
        driver.send_bytes(topic, key, value)
        if op == "d":
            driver.send_bytes(topic, key, None)

    order = {"id": 73, "customer_id": "c1", "order_status": None, "order_ts": 1678479258884000}
    item = {"id": 1, "order_id": 73, "product_code": "p", "price": "13.50", "quantity": 1}
    change(streams.items, "c", item)
    change(streams.orders, "c", order)
    change(streams.items, "c", item | {"id": 2, "price": "2.75"})
    change(streams.orders, "u", order | {"order_status": "paid"})
    change(streams.orders, "d", order)
    assert driver.parked == []
    assert totals(driver._logs[streams.totals.name].records) == [
        (73, TOTAL | {"total": Decimal("13.50")}),
        (73, TOTAL | {"total": Decimal("16.25")}),
        (73, None),
    ]


def test_totals_and_points_stay_exact_through_a_kill(deploy):
    app = deploy()
    output, only = f"{app.prefix}globex.order-aggregated", ["--only", "order-totals,payments"]
    purchase = (
        b'{"firstName":"F","lastName":"L","cardNumber":"4000123456789010","customerId":"c%d",'
        b'"itemPurchased":"Cable","quantity":1,"price":2.5,"purchaseDate":"2022-03-19","zipCode":""}'
    )
    process = app.start("run", *only)
    app.sql("INSERT INTO globex_orders VALUES (73, 'c1', NULL, '2023-03-10 20:14:18.884')")
    app.sql("INSERT INTO globex_line_item VALUES (1, 73, 'p', 13.50, 1), (2, 73, 'q', 2.75, 1)")
    eventually(lambda: dict(totals(read(output))) == {73: TOTAL | {"total": Decimal("16.25")}})

    app.sql("INSERT INTO globex_orders SELECT n, 'c' FROM generate_series(100, 199) n")
    app.sql(
        "INSERT INTO globex_line_item "
        "SELECT n, 100 + n % 100, 'p', n / 100.0, 2 FROM generate_series(10, 3000) n"
    )
    produce(f"{app.prefix}transaction", [(None, purchase % (n % 10)) for n in range(20_000)])
    eventually(lambda: len(read(output)) > 2)
    process.kill()
    app.sql("UPDATE globex_line_item SET order_id = 100 + id % 7 WHERE id % 3 = 0 OR order_id = 73")
    app.sql(
        "DELETE FROM globex_line_item WHERE id % 5 = 0; DELETE FROM globex_orders WHERE id = 101"
    )
    app.start("run", *only)
    expected = app.sql(
        "SELECT o.id, sum(price * quantity) FROM globex_orders o "
        "JOIN globex_line_item ON order_id = o.id GROUP BY 1"
    )

    def latest():
        return {key: total["total"] for key, total in dict(totals(read(output))).items() if total}

    eventually(lambda: latest() == dict(expected), timeout=120)
    eventually(lambda: len(read(f"{app.prefix}rewards")) >= 20_000, timeout=120)
    points = [json.loads(r.value())["totalRewardPoints"] for r in read(f"{app.prefix}rewards")]
    assert sorted(points) == [2 * n for n in range(1, 2001) for _ in range(10)]
