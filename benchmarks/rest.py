"""What the rows that end at a REST endpoint share."""

from collections.abc import Sequence

from benchmarks import twins
from benchmarks.harness import Process, Run, check
from benchmarks.harness.receiver import Receiver

#: Adds rows whose quantities run from the first parameter up to the second.
INSERT = """
    INSERT INTO order_product (product_name, product_quantity, order_state)
    SELECT 'Garden Chair', n, 0 FROM generate_series(%s::int, %s::int - 1) n"""
QUANTITY = rb'"after":\{[^}]*"product_quantity":(\d+)'


def ours_to_rest(run: Run, url: str) -> Process:
    process = run.start("run", "--only", "database-to-rest", REST_ENDPOINT_URL=url)
    return streaming(run, process)


def spring_to_rest(
    run: Run, url: str, *settings: str, jvm: Sequence[str] = twins.FAST_JVM
) -> Process:
    process = twins.spring(run, "database-to-rest", *settings, jvm=jvm, REST_ENDPOINT_URL=url)
    return streaming(run, process)


def streaming(run: Run, process: Process) -> Process:
    """Return once the process's Debezium follows the database's log."""
    query = """
        SELECT 1 FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
        WHERE database = current_database() AND state = 'streaming'"""
    process.reach(lambda: len(run.sql(query)), 1, every=0.1)
    return process


def check_arrivals(receiver: Receiver, count: int, keys: int) -> None:
    """Each of the numbers below `count` came once, in order within its key: n modulo `keys`."""
    expected = list(range(keys))
    for number, _ in (arrivals := receiver.arrivals()):
        if expected[number % keys] != number:
            check(False, f"Record {number} is repeated, garbled or ahead of its key's last.")
        expected[number % keys] += keys
    check(len(arrivals) == count, f"{len(arrivals):,} of {count:,} records arrived.")
