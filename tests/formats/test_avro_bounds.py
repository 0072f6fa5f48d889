"""Broken and oversized Avro is refused, within a bound on memory."""

import contextlib
import io
import tracemalloc

import fastavro
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datastreams import Topic, pipeline
from datastreams.formats import Avro
from datastreams.testing import Driver
from tests.formats.samples import MONEY, ORDER, ORDER_SCHEMA, Order, array, enumeration, record

ORDERS = Avro(ORDER_SCHEMA, Order)
WHOLE = ORDERS.encode(ORDER)
number = Avro({"type": "long"}).encode
MEGABYTES = bytes(7 * 2**20)

BROKEN = {
    "gigabytes of text": ("string", number(3 * 2**30) + b"abc", "claims 3221225472 bytes"),
    "a negative length": ("bytes", number(-1) + b"abc", "claims -1 bytes"),
    "billions of nulls": (array("null"), number(2**33) + b"\0", "more than 1,000,000 values"),
    "billions of records": (array(record("In", a="int")), number(2**33) + MEGABYTES, "more than"),
    "billions in a sized block": (array("null"), number(-(2**33)) + b"\0\0", "more than"),
    "billions of entries": ({"type": "map", "values": "int"}, number(2**33) + MEGABYTES, "more"),
    "many blocks": (array("null"), number(600_000) * 10**5 + b"\0", "more than"),
    "nested counts": (array(array("null")), number(999) + number(999_500) * 999, "more than"),
    "a negative branch": (["null", "int"], number(-1) + b"\2", "choice -1 of 2"),
    "a negative symbol": (enumeration("A", "B"), number(-1), "choice -1 of 2"),
    "a boolean of 7": ("boolean", b"\7", "choice 7 of 2"),
    "an endless number": ("long", b"\xff" * 10**6, "too long"),
    "a long for an int": ("int", number(2**31), "too long"),
    "too many digits": (MONEY, number(4) + (10**8).to_bytes(4), "more than 8 digits"),
    "a million digits": (MONEY, number(10**6) + b"\x12" * 10**6, "more than 8 digits"),
    "deep nesting": (["null", "Thing"], b"\2" * 10**6 + b"\0", "nested too deeply"),
    "trailing bytes": ("int", b"\2\0", "ends after 1 of 2 bytes"),
    "a schema id": ("int", b"\0\0\0\0\7\2", "use ConfluentAvro"),
}


@pytest.mark.parametrize("case", BROKEN)
def test_it_is_a_dead_letter_and_costs_little_memory(case):
    kind, data, words = BROKEN[case]
    things = Topic("things", value=Avro(record(x=kind)))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=words):
            things.value.decode(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 16 * 2**20

    @pipeline("reading")
    def reading(flow):
        flow.stream(things).to(print)

    with Driver(reading) as driver:
        driver.send_bytes(things, b"key", data)
        [letter] = driver.dead_letters
        assert (letter.value, letter.step, driver.delivered()) == (data, "decode", [])
        assert words in letter.error


def test_every_truncation_is_refused():
    for size in range(len(WHOLE)):
        with pytest.raises(ValueError, match=r"cut short|are left|digits"):
            ORDERS.decode(WHOLE[:size])


def test_a_large_honest_array_is_read():
    format, value = Avro(record(x=array("int"))), {"x": [7] * 500_000}
    assert format.decode(format.encode(value)) == value


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(at=st.integers(0, len(WHOLE) - 1), noise=st.binary(min_size=1, max_size=3))
def test_damage_is_refused_or_gives_a_value_of_the_schema(at, noise):
    order = ORDER
    with contextlib.suppress(Exception):
        order = ORDERS.decode(WHOLE[:at] + noise + WHOLE[at + len(noise) :])
    assert repr(ORDERS.decode(ORDERS.encode(order))) == repr(order)


NAMES = ["x", "value", "it's", '"""', "\n{at}\\"]
LEAVES = [
    ("null", st.none()),
    ("boolean", st.booleans()),
    ("int", st.integers(-(2**31), 2**31 - 1)),
    ({"type": "long"}, st.integers(-(2**63), 2**63 - 1)),
    ("float", st.floats(width=32)),
    ("string", st.text()),
    ("bytes", st.binary()),
    (MONEY, st.decimals(-99, 99, places=2)),
]


@st.composite
def shaped(draw, path="R"):
    """A schema, and a strategy for its values."""
    kind = draw(st.sampled_from(["leaf", "array", "map", "record"][: 4 if len(path) < 5 else 1]))
    if kind == "leaf":
        return draw(st.sampled_from(LEAVES))
    first, values = draw(shaped(path + "a"))
    if first != "null" and draw(st.booleans()):
        first, values = [first, "null"], st.none() | values
    if kind == "array":
        return array(first), st.lists(values, max_size=3)
    if kind == "map":
        return {"type": "map", "values": first}, st.dictionaries(st.text(), values, max_size=3)
    (second, others), name = draw(shaped(path + "b")), draw(st.sampled_from(NAMES))
    fields = st.fixed_dictionaries({name: values, "last": others})
    return record(path, **{name: first, "last": second}), fields


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.data())
def test_any_schema_reads_as_in_fastavro(data):
    schema, values = data.draw(shaped())
    format = Avro(record(x=schema))
    written = format.encode({"x": data.draw(values)})
    theirs = fastavro.schemaless_reader(io.BytesIO(written), record(x=schema))
    assert repr(format.decode(written)) == repr(theirs)
