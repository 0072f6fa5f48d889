"""Each test runs on the test driver and on real Kafka."""

import random
from collections import Counter
from datetime import timedelta

import msgspec

from datastreams import Child, Processor, Reject, Store, Tumbling
from tests.state.harness import START, at

SECOND = timedelta(seconds=1)


class Row(msgspec.Struct, frozen=True):
    group: str | None
    amount: int = 0


def test_a_foreign_key_that_comes_and_goes(both):
    rows, parents, out = both.topic("rows", Row), both.topic("parents", str), both.output(str)

    def build(flow):
        joined = flow.table(rows).join(flow.table(parents), on=lambda row: row.group, name="j")
        joined.map_values(lambda pair: f"{pair[0].group} is {pair[1]}").to(out)

    run = both.run(build)
    run.send(parents, "5", "five")
    run.send(rows, "r", Row(None))
    assert run.read(out) == []
    run.send(rows, "r", Row("5"))
    assert run.lookup("j.results", "r") == (Row("5"), "five")
    run.send(rows, "r", Row(None))
    assert run.read(out) == [("r", "5 is five"), ("r", None)]


def test_a_table_aggregate_takes_values_back_across_crashes(both):
    rows, out = both.topic("rows", Row), both.output(int)

    def build(flow):
        flow.table(rows).group_by(lambda row: row.group).aggregate(
            int,
            add=lambda total, row: total + row.amount,
            subtract=lambda total, row: total - row.amount,
            name="sums",
        ).to(out)

    run = both.run(build)
    run.send(rows, "a", Row("X", 10))
    run.send(rows, "b", Row("X", 5))
    for key, row in [("a", Row("X", 12)), ("b", Row("Y", 5)), ("b", None), ("b", None)]:
        run.crash()
        run.send(rows, key, row)
    results = run.read(out)
    assert [total for key, total in results if key == "X"] == [10, 15, 17, 12]
    assert [total for key, total in results if key == "Y"] == [5, None]
    assert (run.lookup("sums", "X"), run.lookup("sums", "Y")) == (12, None)


def test_an_unmatched_record_comes_once_its_window_has_closed(both):
    orders, payments, out = both.topic("o", str), both.topic("p", str), both.output(list)

    def build(flow):
        flow.stream(orders).left_join(
            flow.stream(payments), within=5 * SECOND, grace=0 * SECOND, name="paid"
        ).map_values(list).to(out)

    run = both.run(build)
    run.send(orders, "A", "order", at=at(0))
    run.send(orders, "B", "order", at=at(0))
    run.send(payments, "A", "payment", at=at(3))
    assert run.read(out) == [("A", ["order", "payment"])]
    run.send(payments, "Z", "payment", at=at(20))
    assert run.read(out) == [("A", ["order", "payment"]), ("B", ["order", None])]


def window_counts(source, out, size, *, key=lambda value: value, final=False):
    def build(flow):
        windows = (
            flow.stream(source).group_by(key).window(Tumbling(size, grace=SECOND), final=final)
        )
        counts = windows.count(name="counts").to_stream()
        counts.map(lambda window, n: (f"{window.key}@{(window.start - START) // size}", n)).to(out)

    return build


def test_future_and_late_events_are_parked_and_hold_nothing(both):
    events, out = both.topic("events", dict), both.output(int)

    def build(flow):
        stream = flow.stream(events, time=lambda event: at(event["at"]))
        windows = stream.group_by_key().window(Tumbling(60 * SECOND, grace=SECOND))
        windows.count(name="counts").to_stream().map(lambda w, n: (f"{w.start:%M}", n)).to(out)

    run = both.run(build)
    with run.backlog():
        for second in (365 * 86_400, *range(10)):
            run.send(events, "k", {"at": second})
    for second in (130, 30, 131):
        run.send(events, "k", {"at": second})
    assert run.table(out) == {"00": 10, "02": 2}
    future, late = run.dead_letters
    assert "over an hour ahead" in future.error
    assert "is late" in late.error
    assert [(window.start, n) for window, n in run.lookup("counts", "k").items()] == [(at(120), 2)]


def test_a_backlog_of_months_through_a_repartition_is_not_late(both):
    events, out, rng = both.topic("events", str, partitions=6), both.output(int), random.Random(27)
    day, expected = timedelta(days=1), Counter()
    run = both.run(window_counts(events, out, day, final=True))
    with run.backlog():
        for hour in range(-180 * 24, 0):
            for partition in rng.sample(range(6), 4):
                kind = rng.choice("abcde")
                run.send(events, "k", kind, at=START + hour * day / 24, partition=partition)
                expected[f"{kind}@{hour // 24}"] += 1
        run.send(events, "k", "end", at=at(3600))
    assert run.dead_letters == []
    assert sorted(run.read(out)) == sorted(expected.items())


def test_a_stream_sees_the_table_as_it_was_at_its_time(both):
    sales, prices, out = both.topic("sales", int), both.topic("prices", int), both.output(list)

    def build(flow):
        flow.stream(sales).left_join(flow.table(prices), name="priced").map_values(list).to(out)

    run = both.run(build)
    with run.backlog():
        for second in (5, 10, 25, 35):
            run.send(sales, "fern", second, at=at(second))
        for second, price in ((10, 100), (20, 200), (30, None)):
            run.send(prices, "fern", price, at=at(second))
    assert [pair for _, pair in run.read(out)] == [[5, None], [10, 100], [25, 200], [35, None]]


def test_topics_of_different_partition_counts_join(both):
    left, right = both.topic("l", int, partitions=3), both.topic("r", int, partitions=6)
    out = both.output(int)
    run = both.run(
        lambda flow: flow.table(left).join(flow.table(right), name="j").map_values(sum).to(out)
    )
    with run.backlog():
        for number in range(100):
            run.send(left, str(number), number)
            run.send(right, str(number), 1000)
    assert sorted(run.read(out)) == sorted((str(n), n + 1000) for n in range(100))


def test_a_step_that_raises_leaves_no_state_and_no_output(both):
    words, out, refused = both.topic("words", str), both.output(list), {"b"}

    def append(seen, word):
        seen.append(word)
        return seen

    def check(seen):
        if seen[-1] in refused:
            raise Reject
        return seen

    def build(flow):
        lists = flow.stream(words).group_by_key().aggregate(list[str], add=append, name="seen")
        lists.to_stream().to(out)
        lists.to_stream().map_values(check).filter(lambda _: False).to(out)

    run = both.run(build)
    for key, word in ("ka", "kb", "kc", "zd"):
        run.send(words, key, word)
    assert run.lookup("seen", "k") == ["a"]
    assert run.read(out) == [("k", ["a"]), ("z", ["d"])]
    refused.clear()
    run.replay()
    assert run.read(out)[2:] == [("k", ["a", "b"]), ("k", ["a", "b", "c"])]


def test_a_timer_that_raises_is_parked_and_replayed(both):
    beats, out, broken = both.topic("beats", str), both.output(str), [True]

    class Watchdog(Processor):
        last = Store("last", key=str, value=str)
        silent = Child(key=str, value=str)

        def process(self, key, value):
            self.last.put(key, value)
            self.schedule(key, self.record.time + 10 * SECOND)

        def on_timer(self, key, at):
            self.forward(self.silent, key, self.last.get(key))
            self.last.delete(key)
            if broken and key == "a":
                raise Reject("not yet")

    run = both.run(
        lambda flow: flow.stream(beats).process(Watchdog, name="dog")[Watchdog.silent].to(out)
    )
    run.send(beats, "a", "first", at=at(0))
    run.send(beats, "b", "second", at=at(1))
    run.crash()
    run.send(beats, "c", "third", at=at(11))
    assert (run.read(out), run.lookup("last", "a")) == ([("b", "second")], "first")
    assert [letter.error for letter in run.dead_letters] == ["Reject: not yet"]
    broken.clear()
    run.replay()
    assert (run.read(out)[1:], run.lookup("last", "a")) == ([("a", "first")], None)
