"""Every common type arrives as psycopg reads it, from a backfill and from the stream."""

import datetime as dt
from decimal import Decimal
from uuid import UUID

import msgspec
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from psycopg.types.json import Jsonb as AsJsonb

from datastreams import capture
from datastreams.formats.debezium import Change, Jsonb
from tests.capture.support import capturing, changes

texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
documents = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | texts | st.floats(-1e9, 1e9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)
offsets = st.integers(-900, 900).map(lambda minutes: dt.timezone(dt.timedelta(minutes=minutes)))
instants = st.datetimes(dt.datetime(1, 1, 3), dt.datetime(9999, 12, 29), timezones=offsets)  # noqa: DTZ001
intervals = st.builds(
    "{} months {} days {} microseconds".format,
    st.integers(-9999, 9999),
    st.integers(-9999, 9999),
    st.integers(-(10**13), 10**13) | st.integers(-(10**6), 10**6),
)

#: The column's type, the field's, and values.
SCALARS = [
    ("bool", bool, st.booleans()),
    ("int2", int, st.integers(-(2**15), 2**15 - 1)),
    ("int4", int, st.integers(-(2**31), 2**31 - 1)),
    ("int8", int, st.integers(-(2**63), 2**63 - 1)),
    ("float4", float, st.floats(width=32)),
    ("float8", float, st.floats()),
    ("numeric", Decimal, st.decimals().filter(lambda number: not number.is_snan())),
    ("numeric(12,4)", Decimal, st.decimals(-(10**7), 10**7, places=3) | st.just(Decimal("NaN"))),
    ("text", str, texts),
    ("char(6)", str, texts.map(lambda text: text[:6])),
    ("uuid", UUID, st.uuids()),
    ("bytea", bytes, st.binary()),
    ("mood", str, st.sampled_from(["sad", "so, so", "HAPPY"])),
    ("positive", int, st.integers(1, 99)),
    ("jsonb", Jsonb, documents.map(AsJsonb)),
    ("json", Jsonb, documents.map(AsJsonb)),
    ("date", dt.date, st.dates() | st.just(dt.date(1582, 10, 10))),
    ("time", dt.time, st.times()),
    ("time(0)", dt.time, st.times(max_value=dt.time(23))),
    ("timetz", dt.time, st.times(timezones=offsets)),
    ("timestamp", dt.datetime, st.datetimes()),
    ("timestamp(3)", dt.datetime, st.datetimes(max_value=dt.datetime(9999, 1, 1))),  # noqa: DTZ001
    ("timestamptz", dt.datetime, instants),
    ("interval", dt.timedelta, intervals),
]


def optional(holds):
    return holds if holds is Jsonb else holds | None


COLUMNS = [
    *((kind, optional(holds), values) for kind, holds, values in SCALARS),
    *(
        (f"{kind}[]", list[optional(holds)] | None, st.lists(st.none() | values, max_size=3))
        for kind, holds, values in SCALARS
    ),
    ("int4[][]", list[list[int]] | None, st.just([[1, 2], [3, 4]])),
]
NAMES = [f"c{place}" for place in range(len(COLUMNS))]
Row = msgspec.defstruct("Row", [("id", int), *zip(NAMES, (c[1] for c in COLUMNS), strict=True)])


def examples():
    rows = []

    @settings(max_examples=150, phases=[Phase.generate])
    @given(st.tuples(*(st.one_of(values, values, st.none()) for _, _, values in COLUMNS)))
    def gather(row):
        rows.append(row)

    gather()
    return rows


def comparable(value):
    """NaN is unequal to itself, and 1.0 is equal to 1.00."""
    if isinstance(value, list):
        return [comparable(each) for each in value]
    return (type(value), str(value)) if isinstance(value, Decimal) or value != value else value


def test_values_equal_psycopg(sql, name):
    sql.execute(f"CREATE SCHEMA {name}; SET search_path = {name}")
    sql.execute("CREATE TYPE mood AS ENUM ('sad', 'so, so', 'HAPPY')")
    sql.execute("CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
    declared = ", ".join(
        f"{column} {kind}" for column, (kind, _, _) in zip(NAMES, COLUMNS, strict=True)
    )
    sql.execute(f"CREATE TABLE every (id serial PRIMARY KEY, {declared})")
    places = ", ".join(f"%s::{kind}" for kind, _, _ in COLUMNS)
    rows = examples()

    def insert():
        sql.cursor().executemany(f"INSERT INTO every VALUES (DEFAULT, {places})", rows)

    topic = capture(f"{name}.every", topic=name, row=Row)
    insert()
    with capturing(topic):
        insert()
        found = dict(changes(topic, 2 * len(rows)))
    assert [found[key].op for key in sorted(found)] == ["r"] * len(rows) + ["c"] * len(rows)

    # psycopg leaves the arrays of types that it does not know as text.
    casts = {"mood[]": "::text[]", "positive[]": "::int[]"}
    selected = ", ".join(n + casts.get(c[0], "") for n, c in zip(NAMES, COLUMNS, strict=True))
    wrong = {}
    for key, *expected in sql.execute(f"SELECT id, {selected} FROM every"):
        change = found[key]
        again = topic.value.decode(topic.value.encode(Change(None, change.after, "c")))
        for how, row in ((change.op, change.after), ("encoded", again.after)):
            for column, (kind, _, _), value in zip(NAMES, COLUMNS, expected, strict=True):
                if comparable(getattr(row, column)) != comparable(value):
                    wrong[kind, how] = (value, getattr(row, column))
    assert not wrong


class Times(msgspec.Struct):
    id: int
    day: dt.date
    local: dt.datetime
    instant: dt.datetime
    days: list[dt.date]


def test_infinite_times_are_the_earliest_and_latest(sql, name):
    sql.execute(
        f"CREATE TABLE {name} (id serial PRIMARY KEY, day date, local timestamp,"
        " instant timestamptz, days date[])"
    )
    insert = (
        f"INSERT INTO {name} (day, local, instant, days) SELECT t::date, t::timestamp,"
        " t::timestamptz, ARRAY[t::date] FROM unnest(ARRAY['infinity', '-infinity']) t"
    )
    topic = capture(name, topic=name, row=Times)
    sql.execute(insert)
    with capturing(topic):
        sql.execute(insert)
        found = dict(changes(topic, 4))
    for key, end in enumerate([dt.datetime.max, dt.datetime.min] * 2, 1):  # noqa: DTZ901
        expected = Times(key, end.date(), end, end.replace(tzinfo=dt.UTC), [end.date()])
        assert found[key].after == expected


def test_other_types_are_text(sql, name):
    values = {"int4multirange": "{[1,3)}", "int4range": "[1,3)", "inet": "::1", "tsquery": "'a'"}
    sql.execute(
        f"CREATE TABLE {name} (id serial PRIMARY KEY, {', '.join(f'{t} {t}' for t in values)})"
    )
    insert = f"INSERT INTO {name} VALUES (DEFAULT, %s, %s, %s, %s)"
    topic = capture(name, topic=name, all_columns=True)
    sql.execute(insert, [*values.values()])
    with capturing(topic):
        sql.execute(insert, [*values.values()])
        found = {key: change.after for key, change in changes(topic, 2)}
    assert found == {key: {"id": key} | values for key in (1, 2)}
