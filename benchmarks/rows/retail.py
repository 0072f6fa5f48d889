"""From a committed sale to its wallet."""

import threading
import time
from decimal import Decimal

from benchmarks.harness import OURS, Figures, Run, at_most, benchmark, check, latency, wait

RATE, CUSTOMERS, WARM_UP = 50, 100, 100
SELL = """
WITH s AS (INSERT INTO sale (sale_id, customer_id) VALUES (%s, %s) RETURNING sale_id)
INSERT INTO line_item (sale_id, product_id, price, quantity)
SELECT sale_id, n, 10, n FROM s, generate_series(1, 3) n
"""
#: The reader hears of a row as it commits, and only once all three items are in it.
ANNOUNCE = """
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN PERFORM pg_notify('earned', NEW.sale_id::text); RETURN NULL; END $$;
CREATE TRIGGER announce AFTER INSERT OR UPDATE ON retail_expense
FOR EACH ROW WHEN (NEW.amount = 60) EXECUTE FUNCTION announce()
"""


def sale_to_wallet(run: Run) -> Figures:
    run.sql(f"INSERT INTO customer SELECT n, n, 'gold' FROM generate_series(1, {CUSTOMERS}) n")
    run.sql(ANNOUNCE)
    run.start("run", "--only", "cashback")
    sent: dict[int, float] = {}
    arrived: dict[int, float] = {}
    count = WARM_UP + run.size

    with run.connect() as legacy, run.connect() as listener:

        def listen() -> None:
            for note in listener.notifies(timeout=120 + count / RATE, stop_after=count):
                arrived.setdefault(int(note.payload), time.monotonic())

        def sell(numbers: range) -> None:
            start = time.monotonic()
            for index, number in enumerate(numbers):
                time.sleep(max(0, start + index / RATE - time.monotonic()))
                sent[number] = time.monotonic()
                legacy.execute(SELL, [number, number % CUSTOMERS + 1])
            wait(lambda: len(arrived) == len(sent))

        listener.execute("LISTEN earned")
        reader = threading.Thread(target=listen, daemon=True)
        reader.start()
        sell(range(WARM_UP))
        sell(range(WARM_UP, count))
        reader.join()
    [(earned,)] = run.sql("SELECT sum(cashback) FROM retail_expense")
    check(earned == count * Decimal("1.20"), "The wallets are wrong.")
    return latency([arrived[number] - sent[number] for number in range(WARM_UP, count)])


benchmark(
    "wallet-latency",
    f"Committed sale to its wallet, {RATE} sales/s",
    size=600,
    sides={OURS: sale_to_wallet},
    targets=[at_most("p99", 1000)],
)
