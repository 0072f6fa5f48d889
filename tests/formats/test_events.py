"""`StreamEvent`, its two forms, and ingestion."""

import json
import math
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from datastreams import Topic, Tumbling, pipeline
from datastreams.checks import check_streams
from datastreams.errors import DefinitionError
from datastreams.formats import EVENT_BINARY, EVENT_JSON, INT32, Avro, Format, StreamEvent
from datastreams.ingestion import ingest
from datastreams.testing import Driver
from tests.formats.samples import ORDER, ORDER_SCHEMA, Line, Order
from tests.support.deployment import ROOT

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
EVENT = StreamEvent(uuid=UUID(int=1), type="Sale", event_time=NOON, ingest_time=NOON)
forms = pytest.mark.parametrize("form", [EVENT_JSON, EVENT_BINARY], ids=str)
scalars = st.one_of(
    *(st.none(), st.booleans(), st.integers(-(2**63), 2**63), st.floats(), st.text(), st.binary()),
    *(st.decimals(), st.uuids(), st.dates(), st.times(), st.timedeltas(), st.datetimes()),
    st.datetimes(timezones=st.just(UTC)),
)
values = st.recursive(scalars, lambda v: st.lists(v) | st.dictionaries(st.text(), v), max_leaves=8)


def exactly(value):
    """Tells 1 from 1.0 and 1.10 from 1.1, and lets NaN equal itself."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return type(value), [(name, exactly(item)) for name, item in items]
    return type(value), str(value)


@forms
@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(fields=st.dictionaries(st.text(), values, max_size=4), sub_type=st.none() | st.text())
def test_an_event_comes_back_as_it_was(form, fields, sub_type):
    event = replace(EVENT, sub_type=sub_type, values=fields)
    back = form.decode(form.encode(event))
    assert exactly(back.values) == exactly(fields)
    assert replace(back, values=fields) == event


def test_the_json_form_is_plain_to_other_readers():
    fields = {"n": 1, "day": date(2026, 3, 1), "lines": [{"price": Decimal("1.10")}], "x": math.inf}
    assert json.loads(EVENT_JSON.encode(replace(EVENT, values=fields))) == {
        "uuid": "00000000-0000-0000-0000-000000000001",
        "type": "Sale",
        "sub_type": None,
        "event_time": "2026-03-01T12:00:00Z",
        "ingest_time": "2026-03-01T12:00:00Z",
        "values": {"n": 1, "day": "2026-03-01", "lines": [{"price": "1.10"}], "x": None},
        "types": {"day": "date", "lines": {"0": {"price": "decimal"}}, "x": "inf"},
    }


@forms
@pytest.mark.parametrize(
    "wrong",
    [
        {"values": {"a": {1, 2}}},
        {"values": {"a": {1: "b"}}},
        {"event_time": NOON.replace(tzinfo=None)},
    ],
)
def test_what_would_not_come_back_is_refused(form, wrong):
    with pytest.raises((TypeError, ValueError), match="event"):
        form.encode(replace(EVENT, **wrong))


@pytest.mark.parametrize("types", [{"b": "date"}, {"a": "date"}, {"a": "os.system"}, {"a": [1]}])
def test_types_that_do_not_fit_the_values_are_refused(types):
    written = json.loads(EVENT_JSON.encode(replace(EVENT, values={"a": "text"})))
    with pytest.raises(ValueError, match="`types` says"):
        EVENT_JSON.decode(json.dumps(written | {"types": types}).encode())


@pytest.mark.parametrize("holds", [None, Order])
def test_avro_becomes_events_that_chain_through_both_forms(holds):
    orders = Topic("orders", key=INT32, value=Avro(ORDER_SCHEMA, holds))
    binary = Topic("binary", key=INT32, value=EVENT_BINARY)
    text = Topic("text", key=INT32, value=EVENT_JSON)

    @pipeline("chain")
    def chain(flow):
        ingest(flow, orders).to(binary)
        ingest(flow, binary).to(text)

    with Driver(chain) as driver:
        for key in range(9):
            driver.send(orders, key, ORDER, at=NOON)
        assert driver.read(text) == driver.read(binary)
        events = driver.table(text)
    assert len({event.uuid for event in events.values()}) == 9
    assert (events[0].type, events[0].event_time) == ("Order", NOON)
    assert events[0].ingest_time > NOON
    assert events[0].values == Avro(ORDER_SCHEMA).decode(orders.value.encode(ORDER))


def test_an_event_keeps_its_uuid_when_it_is_tried_again():
    lines, seen = Topic("lines", value=Line), []

    def fail_once(record):
        seen.append(record.value)
        assert len(seen) > 1

    @pipeline("retrying")
    def retrying(flow):
        ingest(flow, lines).to(fail_once)

    with Driver(retrying, real_sinks=True) as driver:
        driver.send(lines, "a", Line("fern", Decimal("1.10")))
        driver.advance_clock(timedelta(seconds=5))
    first, second = seen
    assert (first.uuid, first.type) == (second.uuid, "Line")
    assert first.values == {"item": "fern", "price": Decimal("1.10")}


def test_a_format_of_two_functions_and_a_parser_feed_a_window():
    fields = Format(lambda row: ",".join(row).encode(), lambda data: data.decode().split(","))
    rows = Topic("rows", value=fields)

    def parse(row) -> StreamEvent:
        return StreamEvent(type=row[0], event_time=datetime.fromisoformat(row[1]))

    @pipeline("counting")
    def counting(flow):
        hours = Tumbling(timedelta(hours=1), grace=timedelta(hours=1))
        ingest(flow, rows, parse).group_by_key().window(hours).count(name="counts")

    with Driver(counting) as driver:
        for at in "12:10Z", "12:50Z", "13:10Z", "never":
            driver.send(rows, "door", ["opened", f"2026-03-01T{at}"])
        driver.advance_clock(timedelta(seconds=5))
        counts = {hour.start.hour: n for hour, n in driver.lookup("counts", "door").items()}
        assert counts == {12: 2, 13: 1}
        assert "never" in driver.parked[0].error


def test_a_value_with_no_fields_needs_a_parser():
    words = Topic("words", value=str)

    @pipeline("unparsed")
    def unparsed(flow):
        ingest(flow, words).to(print)

    with Driver(unparsed) as driver:
        driver.send(words, "a", "hello")
        assert "words needs a parser" in driver.dead_letters[0].error
    with pytest.raises(DefinitionError, match="leave out time="):
        ingest(None, words, lambda word: EVENT, time=lambda word: NOON)


def test_the_code_in_the_docs_runs():
    text = (ROOT / "docs/formats.md").read_text()
    page = {"__file__": str(ORDER_SCHEMA)}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), page)
    assert check_streams() == []
    with Driver(page["make_events"]) as driver:
        driver.send_bytes(page["orders"], b"a", Avro(ORDER_SCHEMA, Order).encode(ORDER))
        assert driver.table(page["order_events"])["a"].values["day"] == ORDER.day
        assert driver.table(page["large_orders"])["a"].values == {"total": ORDER.total}
    assert page["ZIPPED"].decode(page["ZIPPED"].encode("né")) == "né"
    [shown] = re.findall(r"```json\n(.*?)```", text, re.DOTALL)
    assert EVENT_JSON.decode(shown.encode()).values["total"] == Decimal("12.30")
