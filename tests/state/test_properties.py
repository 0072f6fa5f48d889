"""Random histories, run in random slices with crashes between, against the plain answer."""

import contextlib
import random
import sqlite3
from collections import Counter, defaultdict
from datetime import timedelta

import msgspec
import pytest

from datastreams import Hopping, Session
from datastreams.runtime import stores
from tests.state.harness import START, at

SECOND = timedelta(seconds=1)
SEEDS = range(8)


class Item(msgspec.Struct, frozen=True):
    parent: str | None
    amount: int


@pytest.fixture(autouse=True)
def _small_cache(monkeypatch):
    monkeypatch.setattr(stores, "CACHE_BYTES", 6000)


def shake(driver, rng):
    """Run a few records of some partition of some stage, or crash one."""
    for _ in range(rng.randrange(5)):
        replica = rng.choice(driver.replicas)
        if rng.random() < 0.15:
            replica.assignment.close()
            replica.start()
        replica.turn(limit=rng.randint(1, 3), only=rng.randrange(3))


TABLES = {
    "inner by key": (
        lambda items, parents: items.join(parents, name="j"),
        "SELECT i.id, amount || '/' || rate FROM item i JOIN parent p ON p.id = i.id",
    ),
    "left by key": (
        lambda items, parents: items.left_join(parents, name="j"),
        "SELECT i.id, amount || '/' || ifnull(rate, '') FROM item i LEFT JOIN parent p USING (id)",
    ),
    "inner by foreign key": (
        lambda items, parents: items.join(parents, on=lambda item: item.parent, name="j"),
        "SELECT i.id, amount || '/' || rate FROM item i JOIN parent p ON p.id = parent",
    ),
    "left by foreign key": (
        lambda items, parents: items.left_join(parents, on=lambda item: item.parent, name="j"),
        "SELECT i.id, amount || '/' || ifnull(rate, '') "
        "FROM item i LEFT JOIN parent p ON p.id = parent",
    ),
    "count of a filter": (
        lambda items, _: (
            items.filter(lambda item: item.amount > 2).group_by(lambda i: i.parent).count(name="n")
        ),
        "SELECT parent, count(*) FROM item WHERE amount > 2 AND parent NOTNULL GROUP BY 1",
    ),
    "reduce": (
        lambda items, _: (
            items.group_by(lambda item: item.parent)
            .reduce(
                add=lambda a, b: Item(a.parent, a.amount + b.amount),
                subtract=lambda a, b: Item(a.parent, a.amount - b.amount),
                name="n",
            )
            .map_values(lambda item: item.amount)
        ),
        "SELECT parent, sum(amount) FROM item WHERE parent NOTNULL GROUP BY 1",
    ),
    "aggregate by foreign key": (
        lambda items, parents: weighed(
            items.join(parents, on=lambda item: item.parent, name="j").group_by_foreign_key()
        ),
        "SELECT p.id, sum(amount * rate) FROM item JOIN parent p ON p.id = parent GROUP BY 1",
    ),
    "aggregate of a join, regrouped": (
        lambda items, parents: weighed(
            items.join(parents, on=lambda item: item.parent, name="j").group_by(
                lambda pair: str(pair[1])
            )
        ),
        "SELECT rate || '', sum(amount * rate) FROM item JOIN parent p ON p.id = parent GROUP BY 1",
    ),
}


def weighed(grouped):
    return grouped.aggregate(
        int,
        add=lambda total, pair: total + pair[0].amount * pair[1],
        subtract=lambda total, pair: total - pair[0].amount * pair[1],
        name="weighed",
    )


def as_text(value):
    if isinstance(value, tuple):
        return f"{value[0].amount}/{'' if value[1] is None else value[1]}"
    return str(value)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", TABLES)
def test_tables_end_equal_to_sql(fake, kind, seed):
    shape, query = TABLES[kind]
    items, parents, out = fake.topic("i", Item), fake.topic("p", int), fake.topic("out", str)

    def build(flow):
        right = flow.table(parents)
        right.to(fake.topic("copy", int))  # not every shape has a use for it
        shape(flow.table(items), right).map_values(as_text).to(out)

    driver = fake.run(build)
    rng = random.Random(seed)
    with contextlib.closing(sqlite3.connect(":memory:")) as sql, driver.backlog():
        sql.executescript("CREATE TABLE item (id, parent, amount); CREATE TABLE parent (id, rate)")
        for _ in range(150):
            table, key = rng.choice(["item", "item", "parent"]), rng.choice("abcdef")
            sql.execute(f"DELETE FROM {table} WHERE id = ?", [key])
            if rng.random() < 0.25:
                value = None
            elif table == "item":
                value = Item(rng.choice([*"abcdef", None]), rng.randrange(5))
                sql.execute("INSERT INTO item VALUES (?, ?, ?)", [key, value.parent, value.amount])
            else:
                value = rng.randrange(3)
                sql.execute("INSERT INTO parent VALUES (?, ?)", [key, value])
            for _ in range(rng.choice([1, 1, 2])):
                driver.send(items if table == "item" else parents, key, value)
            shake(driver, rng)
        expected = {key: str(value) for key, value in sql.execute(query)}
    assert (driver.table(out), driver.parked) == (expected, [])


def play(driver, topics, seed):
    """Send events up to 4 s out of order, each holding its own time. Return them by topic."""
    rng, sent = random.Random(seed), defaultdict(list)
    with driver.backlog():
        for tick in range(120):
            topic, key = rng.choice(topics), rng.choice("abc")
            second = 2 * tick - rng.randrange(5)
            sent[topic].append((key, second))
            driver.send(topic, key, second, at=at(second), partition=rng.randrange(3))
            shake(driver, rng)
    driver.advance_stream_time(at(1000))
    assert driver.parked == []
    return [sent[topic] for topic in topics]


def entries(driver):
    """How many entries the stores' changelogs leave, apart from the clocks."""
    logs = (log for name, log in driver._logs.items() if name.endswith(".changelog"))
    last = {(id(log), r.partition(), r.key()): r.value() for log in logs for r in log.records}
    return sum(value is not None and key != b"\0clock" for (_, _, key), value in last.items())


def window_name(window):
    return f"{window.key} {(window.start - START) // SECOND} {(window.end - START) // SECOND}"


def counted(fake, window, seed):
    events = fake.topic("events", int)
    driver = fake.run(
        lambda flow: window(flow.stream(events).group_by_key()).count(name="n").to(print)
    )
    [sent] = play(driver, [events], seed)
    assert entries(driver) == 0
    once = {record.idempotency_key: record for record in driver.delivered()}
    return sent, [(window_name(record.key), record.value) for record in once.values()]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("final", [False, True])
def test_hopping_windows(fake, final, seed):
    window = Hopping(30 * SECOND, every=10 * SECOND, grace=5 * SECOND)
    sent, results = counted(fake, lambda grouped: grouped.window(window, final=final), seed)
    starts = [(k, start) for k, s in sent for start in range(-30, 300, 10) if 0 <= s - start < 30]
    assert dict(results) == Counter(f"{key} {start} {start + 30}" for key, start in starts)
    assert len(results) == (len(set(starts)) if final else len(starts))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("final", [False, True])
def test_sessions(fake, final, seed):
    window = Session(4 * SECOND, grace=5 * SECOND)
    sent, results = counted(fake, lambda grouped: grouped.sessions(window, final=final), seed)
    runs = []
    for key, second in sorted(sent):
        if not runs or runs[-1][0] != key or second - runs[-1][-1] > 4:
            runs.append([key])
        runs[-1].append(second)
    expected = {f"{key} {times[0]} {times[-1]}": len(times) for key, *times in runs}
    assert {name: n for name, n in dict(results).items() if n} == expected
    assert not final or len(results) == len(expected)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("how", ["join", "left_join", "outer_join"])
def test_stream_joins(fake, how, seed):
    left, right, out = fake.topic("l", int), fake.topic("r", int), fake.topic("out", tuple)

    def build(flow):
        join = getattr(flow.stream(left), how)
        join(flow.stream(right), within=6 * SECOND, grace=5 * SECOND, name="j").to(out)

    driver = fake.run(build)
    lefts, rights = play(driver, [left, right], seed)
    pairs = [(k, (a, b)) for k, a in lefts for j, b in rights if k == j and abs(a - b) <= 6]
    expected = Counter(pairs)
    if how != "join":
        matched = {(key, a) for key, (a, _) in pairs}
        expected.update((key, (a, None)) for key, a in lefts if (key, a) not in matched)
    if how == "outer_join":
        matched = {(key, b) for key, (_, b) in pairs}
        expected.update((key, (None, b)) for key, b in rights if (key, b) not in matched)
    assert Counter(driver.read(out)) == expected
    assert entries(driver) == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_final_windows_feed_further_windows(fake, seed):
    events, out = fake.topic("events", int), fake.topic("out", int)
    small = Hopping(10 * SECOND, every=10 * SECOND, grace=20 * SECOND)
    large = Hopping(60 * SECOND, every=60 * SECOND, grace=0 * SECOND)

    def build(flow):
        tens = flow.stream(events).group_by_key().window(small, final=True).count(name="tens")
        regrouped = tens.to_stream().group_by(lambda _: "all").window(large, final=True)
        minutes = regrouped.reduce(lambda a, b: a + b, name="minutes").to_stream()
        minutes.map(lambda window, n: (window_name(window), n)).to(out)

    driver = fake.run(build)
    [sent] = play(driver, [events], seed)
    expected = Counter(f"all {s // 60 * 60} {s // 60 * 60 + 60}" for _, s in sent)
    assert sorted(driver.read(out)) == sorted(expected.items())
