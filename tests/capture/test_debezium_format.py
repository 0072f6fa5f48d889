import dataclasses
import json
from datetime import date, datetime
from decimal import Decimal
from typing import Literal
from uuid import UUID

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datastreams import Change, Reject
from datastreams.errors import Blocked
from datastreams.formats.debezium import Debezium, DebeziumKey, Origin


class Line(msgspec.Struct):
    id: int
    price: Decimal
    state: Literal["open", "paid"]
    note: str = "none"


ROW = {"id": 1, "price": "13.50", "state": "open"}
SOURCE = {"connector": "postgresql", "table": "line", "ts_ms": 5}
lines = Debezium(Line)


def event(after=ROW, **rest):
    return json.dumps({"before": None, "after": after, "op": "c", "source": SOURCE} | rest).encode()


def test_the_envelope_keeps_columns_that_the_type_leaves_out():
    change = lines.decode(event(ROW | {"added": [1]}))
    assert change.after == Line(1, Decimal("13.50"), "open")
    assert json.loads(msgspec.json.encode(change.envelope()))["after"]["added"] == [1]
    edited = msgspec.structs.replace(change, op="u")
    assert json.loads(lines.encode(edited))["op"] == "u"


def test_a_change_made_by_hand_is_written_as_debezium_would():
    @dataclasses.dataclass
    class Sale:
        at: datetime
        day: date
        total: Decimal

    sale = Sale(
        datetime.fromisoformat("2023-03-10 20:14:18.884"), date(1970, 1, 3), Decimal("1.50")
    )
    change = Change(None, sale, "c", Origin(ts_ms=7))
    data = Debezium(Sale).encode(change)
    assert json.loads(data)["after"] == {"at": 1678479258884000, "day": 2, "total": "1.50"}
    assert Debezium(Sale).decode(data) == change


def test_a_time_made_by_hand_near_1970_is_not_doubted():
    row = msgspec.defstruct("Row", [("at", datetime)])
    change = Change(None, row(datetime.fromisoformat("1970-02-01")), "c")
    assert Debezium(row).decode(Debezium(row).encode(change)) == change


def test_a_number_is_read_exactly_as_a_decimal():
    data = event().replace(b'"13.50"', b"12345678901234567.10")
    assert str(lines.decode(data).after.price) == "12345678901234567.10"
    wrapped = b'{"schema": null, "payload": %b}' % data
    assert str(lines.decode(wrapped).after.price) == "12345678901234567.10"


def test_a_partial_old_row_is_left_out_of_an_update_and_a_delete():
    partial = {"id": 1, "price": None, "state": ""}
    assert lines.decode(event(before=partial, op="u")).before is None
    assert lines.decode(event(None, before=partial, op="d")).after is None


@pytest.mark.parametrize(
    ("data", "error", "said"),
    [
        (b"{}", Reject, "not a Debezium change"),
        (event(None), Reject, "has no row"),
        (event(ROW | {"state": "lost"}), Reject, "state"),
        (event(ROW | {"price": None}), Reject, "price"),
        (event({"id": "one"}, source={}), Reject, "id"),
        (event(ROW | {"note": "__debezium_unavailable_value"}), Reject, "REPLICA IDENTITY FULL"),
        (event({"id": 1, "state": "open"}), Blocked, "column price of line is missing"),
        (event(ROW | {"id": "one"}), Blocked, "column id of line has a type"),
        (event(ROW | {"price": "BUY="}), Blocked, "decimal.handling.mode=string"),
        (event(None, op="t"), Blocked, "line was truncated"),
    ],
)
def test_a_bad_row_is_rejected_and_a_changed_table_pauses(data, error, said):
    with pytest.raises(error, match=said):
        lines.decode(data)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from([*ROW]), inner),
)


@given(st.dictionaries(st.sampled_from(["before", "after", "op", "schema", "payload"]), values))
def test_what_debezium_did_not_write_never_pauses_a_pipeline(fields):
    with pytest.raises((Reject, msgspec.ValidationError)):
        lines.decode(json.dumps({"op": "c"} | fields).encode())


@pytest.mark.parametrize(
    ("format", "data", "key"),
    [
        (DebeziumKey(int), b'{"id":73}', 73),
        (DebeziumKey(UUID, "code"), b'{"code":"%b"}' % str(UUID(int=1)).encode(), UUID(int=1)),
        (DebeziumKey(tuple[int, date], "a", "b"), b'{"a":1,"b":2}', (1, date(1970, 1, 3))),
    ],
)
def test_keys(format, data, key):
    assert format.decode(data) == key
    assert format.encode(key) == data


def test_a_key_follows_the_names_given():
    assert DebeziumKey(tuple[int, int], "b", "a").decode(b'{"a":1,"b":2}') == (2, 1)
