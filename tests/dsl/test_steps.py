from datetime import timedelta

import pytest

from datastreams import Child, OneOf, Processor, Record, Store, Topic, Unavailable, pipeline
from datastreams.testing import Driver

words, out, other = (Topic(f"steps-{name}", value=str) for name in ("words", "out", "other"))


def drive(build, **options):
    return Driver(pipeline("steps")(build), **options)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (lambda s: s.filter(str.isupper), [("k", "B C")]),
        (lambda s: s.filter_not(str.isupper), [("k", "a")]),
        (lambda s: s.map_values(str.swapcase), [("k", "A"), ("k", "b c")]),
        (lambda s: s.map(lambda key, value: (value, key)), [("a", "k"), ("B C", "k")]),
        (lambda s: s.select_key(str.lower), [("a", "a"), ("b c", "B C")]),
        (lambda s: s.flat_map_values(str.split), [("k", "a"), ("k", "B"), ("k", "C")]),
        (lambda s: s.flat_map(lambda k, v: ((w, k) for w in v.split()[1:])), [("C", "k")]),
        (lambda s: s.through(other).map_values(str.title), [("k", "A"), ("k", "B C")]),
        (lambda s: s.branch(str.islower, str.isascii)[1], [("k", "B C")]),
        (lambda s: s.branch(str.islower)[1], [("k", "B C")]),
        (lambda s: s.filter(str.islower).merge(s), [("k", "a"), ("k", "a"), ("k", "B C")]),
        (
            lambda s: s.group_by_key().reduce(lambda a, b: a + b, name="r").to_stream(),
            [("k", "a"), ("k", "aB C")],
        ),
    ],
)
def test_each_step(step, expected):
    driver = drive(lambda flow: step(flow.stream(words)).to(out))
    driver.send(words, "k", "a")
    driver.send(words, "k", "B C")
    assert driver.read(out) == expected


def test_peek_and_print_see_records_and_print_may_be_the_end(capsys):
    seen = []
    driver = drive(
        lambda flow: flow.stream(words).peek(lambda *pair: seen.append(pair)).print("in")
    )
    driver.send(words, "k", "a")
    assert (seen, capsys.readouterr().out) == ([("k", "a")], "[in] 'k': 'a'\n")


def test_a_topic_chosen_for_each_record():
    choices = OneOf([out, other], {"a": out, "b": other, "c": words}.get)
    driver = drive(lambda flow: flow.stream(words).to(choices))
    for word in "abc":
        driver.send(words, word, word)
    assert (driver.read(out), driver.read(other)) == ([("a", "a")], [("b", "b")])
    assert "not one of the topics" in driver.dead_letters[0].error


def test_two_merged_topics_share_one_store():
    driver = drive(
        lambda flow: flow.stream(words).merge(flow.stream(other)).group_by_key().count(name="n")
    )
    driver.send(words, "k", "a", partition=0)
    driver.send(other, "k", "b", partition=2)
    assert driver.lookup("n", "k") == 2


def test_a_stored_table_passes_only_real_changes_to_its_sink():
    driver = drive(lambda flow: flow.table(words).filter(str.islower).stored("rows").to(print))
    for word in ("a", "a", "b", "B", "C"):
        driver.send(words, "k", word)
    assert [(r.key, r.value) for r in driver.delivered()] == [("k", "a"), ("k", "b"), ("k", None)]


def test_what_state_cannot_take_is_a_dead_letter(settings):
    settings.DATASTREAMS = {"MAX_RECORD_BYTES": 100}
    driver = drive(lambda flow: flow.stream(words).group_by_key().reduce(str.__add__, name="r"))
    driver.send(words, None, "keyless")
    driver.send(words, "gone", None)
    driver.send(words, "k", "x" * 60)
    driver.send(words, "k", "y" * 60)
    errors = sorted(letter.error[8:] for letter in driver.dead_letters)
    assert [error[:21] for error in errors] == [
        "The record has no key",
        "The record has no val",
        "The state would have ",
    ]
    assert driver.lookup("r", "k") == "x" * 60


def test_the_driver_retries_waits_replays_and_discards_as_the_clock_moves():
    errors, done = {"a": ValueError("no"), "b": ValueError("no")}, []

    def sink(record: Record):
        if record.value in errors:
            raise errors[record.value]
        done.append(record.value)

    driver = drive(lambda flow: flow.stream(words).to(sink), real_sinks=True)
    for key, word in ("ka", "kc", "jb"):
        driver.send(words, key, word)
    driver.send_bytes(words, b"z", b"\xff")
    for seconds in (1, 2):
        assert [letter.step for letter in driver.dead_letters] == ["decode"]
        driver.advance_clock(timedelta(seconds=seconds))
    a, b, broken = sorted(driver.dead_letters, key=lambda letter: letter.value)
    errors["a"] = Unavailable("down")
    driver.discard(b, broken)
    driver.replay(a)
    assert done == []
    errors.clear()
    driver.settle()
    assert (done, driver.parked) == (["a", "c"], [])


def test_a_processor_ticks_on_the_wall_clock_and_reads_its_whole_store():
    class Digest(Processor):
        seen = Store("seen", key=str, value=int)
        reports = Child(key=str, value=str)

        def process(self, key, value):
            if not list(self.seen.items()):
                self.schedule(key, self.wall_time + timedelta(minutes=1), clock="wall")
            self.seen.put(value, self.record.offset)

        def on_timer(self, key, at):
            self.forward(self.reports, key, " ".join(word for word, _ in self.seen.items()))
            self.schedule(key, at + timedelta(minutes=1), clock="wall")

    driver = drive(lambda f: f.stream(words).process(Digest, name="d")[Digest.reports].to(out))
    driver.send(words, "k", "b")
    driver.send(words, "k", "a")
    driver.advance_clock(timedelta(seconds=59))
    assert driver.read(out) == []
    driver.crash()
    driver.advance_clock(timedelta(seconds=62))
    assert driver.read(out) == [("k", "a b")] * 2
