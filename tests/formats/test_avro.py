"""Avro with no header: values, evolution, the system check, and Apache's Java library."""

import json
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Literal

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from datastreams import Reject, Topic
from datastreams.checks import check_streams
from datastreams.console import payloads
from datastreams.devstack import tools
from datastreams.errors import DefinitionError
from datastreams.formats import Avro
from tests.formats.samples import (
    DATE,
    MILLIS,
    MONEY,
    ORDER,
    ORDER_SCHEMA,
    Line,
    Order,
    array,
    enumeration,
    record,
)

JAVA = Path(__file__).with_name("java")
ORDERS = Avro(ORDER_SCHEMA, Order)


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_java_and_python_read_each_other(tmp_path):
    listing = tmp_path / "classpath"
    run("mvn", "-B", "-q", "-f", JAVA, "dependency:build-classpath", f"-Dmdep.outputFile={listing}")
    ours = replace(ORDER, note="né", total=Decimal("-0.5"), shipped=None, tags={}, number=2**63 - 1)
    plain, in_blocks, as_java_sees = run(
        *(tools.java_home() / "bin/java", "-XX:TieredStopAtLevel=1", "-Dstdout.encoding=UTF-8"),
        *("-cp", listing.read_text(), JAVA / "Peer.java", ORDER_SCHEMA, ORDERS.encode(ours).hex()),
    ).splitlines()

    assert plain != in_blocks
    for written in plain, in_blocks:
        assert repr(ORDERS.decode(bytes.fromhex(written))) == repr(ORDER)
    assert ORDERS.encode(ORDER).hex() == plain
    assert json.loads(as_java_sees, parse_float=str) == {
        "id": "0b1c6e0e-5a53-4a0e-9d5c-3f1f6c1d2a77",
        "number": 2**63 - 1,
        "count": 2**31 - 1,
        "paid": True,
        "weight": "1.5",
        "ratio": "0.1",
        "state": "SENT",
        "note": "né",
        "total": "-0.5000",
        "day": "1969-12-31",
        "opens": "23:59:59.999",
        "placed": "1960-02-29T01:02:03.004Z",
        "shipped": None,
        "local": "2026-03-29T02:30:00.000001",
        "lines": [{"item": "Grüße 🌿", "price": "-12.30"}] * 2,
        "tags": {},
    }


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    number=st.integers(-(2**63), 2**63 - 1),
    count=st.integers(-(2**31), 2**31 - 1),
    note=st.none() | st.text(),
    day=st.dates(),
    shipped=st.datetimes(timezones=st.just(UTC)),
    lines=st.lists(st.builds(Line, st.text(), st.decimals("-999999.99", "999999.99", places=2))),
    tags=st.dictionaries(st.text(), st.binary(max_size=200)),
)
def test_values_come_back(**fields):
    order = replace(ORDER, **fields)
    assert ORDERS.decode(ORDERS.encode(order)) == order


def test_with_no_type_a_record_is_a_dict_that_the_console_can_edit():
    untyped, data = Avro(ORDER_SCHEMA), ORDERS.encode(ORDER)
    assert untyped.decode(data)["lines"][0] == {"item": "Grüße 🌿", "price": Decimal("-12.30")}
    for format in untyped, ORDERS:
        text = payloads.to_text(format, data).replace("1969-12-31", "2000-01-01")
        edited = payloads.from_text(format, text)
        assert ORDERS.decode(edited) == replace(ORDER, day=date(2000, 1, 1))


@pytest.mark.parametrize(
    ("kind", "value", "words"),
    [
        ("int", {"x": 1.9}, "1.9"),
        ("int", {"x": 2**31}, "2147483648"),
        ("boolean", {"x": "no"}, "no"),
        ("long", {"x": True}, "True"),
        ("string", {}, "x"),
        ((["null", "string"], {"default": None}), {"misspelt": "a"}, "misspelt"),
        (["null", record("In", y=("int", {"default": 0}))], {"x": {"misspelt": 1}}, "misspelt"),
        (MONEY, {"x": Decimal("0.001")}, "0.001"),
        (MONEY, {"x": Decimal("1000000")}, "precision"),
        (enumeration("A"), {"x": "B"}, "B"),
    ],
)
def test_a_value_that_would_change_is_refused(kind, value, words):
    with pytest.raises(Reject, match=f"(?s)Avro Thing.*{words}"):
        Topic("refusing", value=Avro(record(x=kind))).encode("key", value)


def test_a_time_with_no_zone_is_in_the_setting(settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    format = Avro(record(at=MILLIS))
    data = format.encode({"at": datetime.fromisoformat("2026-01-01T09:00")})
    assert format.decode(data) == {"at": datetime(2026, 1, 1, tzinfo=UTC)}


OLD = record(name="string", count="int", size=enumeration("S", "XL"), gone=array("string"))
NEW = record(
    count="double",
    title=("string", {"aliases": ["name"]}),
    size=enumeration("S", "OTHER", default="OTHER"),
    since=(DATE, {"default": 1}),
    fee=(MONEY, {"default": "\u0004\u00ce"}),
    note=(["null", "string"], {"default": None}),
)


def test_an_older_schema_is_read_as_the_newer():
    data = Avro(OLD).encode({"name": "a", "count": 2, "size": "XL", "gone": ["x"]})
    assert repr(Avro(NEW, written_with=OLD).decode(data)) == repr(
        {
            "count": 2.0,
            "title": "a",
            "size": "OTHER",
            "since": date(1970, 1, 2),
            "fee": Decimal("12.30"),
            "note": None,
        }
    )


def test_writing_keeps_to_the_schema_of_the_topic():
    old = record(a="int")
    format = Avro(record(b=("int", {"default": 7}), a="int"), written_with=old)
    assert Avro(old).decode(format.encode({"a": 1, "b": 7})) == {"a": 1}
    with pytest.raises(ValueError, match="cannot hold all"):
        format.encode({"a": 1, "b": 8})


def test_a_type_may_be_in_a_file_beside_the_schema(tmp_path):
    (tmp_path / "main.avsc").write_text(json.dumps(record(a="geo.Point", b="geo.Point")))
    with pytest.raises(DefinitionError, match=r"geo\.Point\.avsc"):
        Avro(tmp_path / "main.avsc")
    (tmp_path / "geo.Point.avsc").write_text(json.dumps(record("geo.Point", x="int")), "utf-8-sig")
    assert Avro(tmp_path / "main.avsc").decode(b"\2\4") == {"a": {"x": 1}, "b": {"x": 2}}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "No such file"),
        ('{"type": "record",\n oops}', "line 2"),
        ('{"type": "record", "fields": []}', "name"),
        ('{"name": "A"}', "'type' is missing"),
        (json.dumps(record(a="integer")), "integer"),
    ],
)
def test_a_wrong_schema_file_is_named(tmp_path, text, words):
    if text:
        (tmp_path / "bad.avsc").write_text(text)
    with pytest.raises(DefinitionError, match=f"bad.avsc is wrong: .*{words}"):
        Avro(tmp_path / "bad.avsc")


@dataclass
class Node:
    next: Node | None


@pytest.mark.parametrize(
    ("kind", "holds", "sentence"),
    [
        ("long", int, None),
        ("string", str | None, None),
        (["null", "int", "string"], int | str | None, None),
        (array("int"), tuple[int, ...], None),
        (record("In", a="int"), dict, None),
        (record("Node", next=["null", "Node"]), Node, None),
        ({"type": "long", "logicalType": "timestamp-nanos"}, int, None),
        ("long", str, "T.x is long in the schema, so it needs int."),
        ("double", Decimal, "T.x is double in the schema, so it needs float."),
        (MONEY, float, "T.x is decimal in the schema, so it needs Decimal."),
        (DATE, datetime | None, "T.x is date in the schema, so it needs date."),
        (["null", "int"], int, "T.x may be null in the schema, so its type needs | None."),
        (array("int"), list[str], "T.x[] is int in the schema, so it needs int."),
        (array("int"), int, "T.x is array in the schema, so it needs list."),
        (enumeration("A", "B"), Literal["A"], "T.x lacks B, which the schema allows."),
        (
            record("L", item="string"),
            Line | None,
            "T.x.price is not in the schema, which has item.",
        ),
    ],
)
def test_the_schema_is_compared_with_the_type(kind, holds, sentence):
    format = Avro(record(x=kind, unread="int"), msgspec.defstruct("T", [("x", holds)]))
    assert list(format.check()) == ([sentence] if sentence else [])


def test_a_mismatch_is_a_system_check_error():
    Topic("fits", value=ORDERS)
    Topic("misfits", value=Avro(record(item="string", price="double"), Line))
    assert [(error.obj, error.msg) for error in check_streams()] == [
        ("topic misfits", "Line.price is double in the schema, so it needs float.")
    ]


def test_the_library_is_imported_only_when_it_is_needed():
    script = """
import sys
sys.modules["fastavro"] = None
from datastreams.formats import Avro
try:
    Avro({"type": "int"})
except Exception as error:
    print(error)
"""
    assert "django-datastreams[avro]" in run(sys.executable, "-c", script)
