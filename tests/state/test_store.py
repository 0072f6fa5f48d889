import dataclasses
import enum
import math
import random
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from types import SimpleNamespace
from uuid import UUID

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datastreams import Unavailable
from datastreams.state import codecs, keys
from datastreams.state.disk import Disk, prefix
from datastreams.state.store import Store
from datastreams.state.time import NEVER, Watch

DAY = 86_400_000


@pytest.mark.parametrize("seed", range(5))
def test_a_store_behaves_as_a_sorted_dict_through_undo_and_writes(seed):
    rng, place = random.Random(seed), SimpleNamespace(prefix=prefix(1), undo=[])
    store, model = Store(Disk(None), place), {}
    for _ in range(60):
        before = dict(model)
        for _ in range(rng.randrange(120)):
            group, member = rng.choice([b"a:", b"b:"]), b"%03d" % rng.randrange(700)
            if rng.random() < 0.2:
                store.put(group + member, None)
                model.pop(group + member, None)
            else:
                model[group + member] = rng.randbytes(rng.randrange(3))
                store.put_member(group, member, model[group + member])
        if rng.random() < 0.2:
            for _, key, old in reversed(place.undo):
                store.restore(key, old)
            model = before
        else:
            store.changes({key: old for _, key, old in reversed(place.undo)})
        place.undo.clear()
        if rng.random() < 0.3:
            store.write("id", {1: 0}, forget=rng.random() < 0.5)
        low, high = sorted(b"%03d" % rng.randrange(700) for _ in "lh")
        within = sorted((k[2:], v) for k, v in model.items() if b"a:" + low <= k < b"a:" + high)
        assert list(store.scan(b"a:", low, high)) == within
        assert dict(store.scan_all(b"")) == model
        assert store.get(b"b:007") == model.get(b"b:007")
    store.disk.close()


def test_a_file_is_used_by_one_owner_and_only_for_its_own_changelog(settings, tmp_path):
    settings.DATASTREAMS = {"STATE_DIR": str(tmp_path)}
    first, second = Disk.open("log"), Disk.open("log")
    first.write({prefix(0) + b"k": b"v"}, "old id", {0: 9})
    assert second.get(prefix(0) + b"k") is None
    first.close()
    again = Disk.open("log")
    assert (again.resume("old id", [0, 1]), again.get(prefix(0) + b"k")) == ({0: 9, 1: 0}, b"v")
    assert (again.resume("new id", [0]), again.get(prefix(0) + b"k")) == ({0: 0}, None)
    again.close()
    second.close()


def test_a_damaged_file_is_thrown_away(settings, tmp_path):
    settings.DATASTREAMS = {"STATE_DIR": str(tmp_path)}
    (tmp_path / "log.0.db").write_bytes(b"not a database" * 100)
    with pytest.raises(Unavailable, match="cannot be used"):
        Disk.open("log")
    disk = Disk.open("log")
    assert disk.resume("id", [0]) == {0: 0}
    disk.close()


SCALARS = st.one_of(
    st.text(),
    st.integers(),
    st.uuids(),
    st.binary(),
    st.dates(),
    st.datetimes(),
    st.decimals(allow_nan=False),
)


@given(SCALARS | st.tuples(SCALARS, SCALARS))
def test_keys_come_back_with_their_type(key):
    decoded = keys.decode(keys.encode(key))
    assert (decoded, type(decoded)) == (key, type(key))


def test_equal_keys_are_one_key():
    noon = datetime(2024, 1, 1, 12, tzinfo=UTC)
    assert (
        keys.encode(Decimal("10.50")) == keys.encode(Decimal("1.05E1")) != keys.encode(Decimal(1))
    )
    assert keys.encode(noon) == keys.encode(noon.astimezone(timezone(timedelta(hours=2))))


def test_the_stored_form_of_keys_stays_as_it_is():
    assert keys.encode(("a", 7, UUID(int=1), date(2024, 2, 29))) == (
        't:["s:a","i:7","u:00000000-0000-0000-0000-000000000001","D:2024-02-29"]'
    )
    assert keys.group(b"w", "s:é") + keys.stamp(1) == b"w4:s:\xc3\xa9@\0\0\0\0\0\0\1"


def test_values_keep_their_digits_their_zone_and_nan():
    class Reading(msgspec.Struct):
        price: Decimal
        at: datetime
        level: float | None

    codec, at = codecs.for_type(Reading), datetime.fromisoformat("2024-01-01T12:00+02:00")
    plain = codec.decode(codec.encode(Reading(Decimal("-12.30"), at, None)))
    assert (str(plain.price), plain.at.utcoffset(), plain.level) == ("-12.30", at.utcoffset(), None)
    assert math.isnan(codec.decode(codec.encode(Reading(Decimal(1), at, math.nan))).level)


def struct(*fields):
    return msgspec.defstruct("Value", fields)


Colour = enum.Enum("Colour", {"RED": "red", "BLUE": "blue"})
OLD = struct(("a", int), ("colour", Colour), ("inner", list[struct(("x", str))]))
SAME = [("a", int), ("colour", Colour), ("inner", list[struct(("x", str))])]


@pytest.mark.parametrize(
    ("new", "fault"),
    [
        (struct(*SAME, ("b", int, 0)), None),
        (struct(*SAME[:2]), None),
        (struct(("a", Decimal | None), *SAME[1:]), None),
        (dataclasses.make_dataclass("Renamed", SAME), None),
        (struct(*SAME, ("b", int)), "the field b is new and has no default"),
        (struct(("a", str), *SAME[1:]), "the field a was int and is str"),
        (struct(*SAME[1:], ("b", int, 0)), "the field a seems renamed to b"),
        (struct(*SAME[:2], ("inner", list[struct(("x", str), ("y", int))])), "inner[].y is new"),
        (struct(SAME[0], ("colour", enum.Enum("C", {"RED": "red"})), SAME[2]), "colour was"),
        (int, "the value was object and is int"),
    ],
)
def test_a_change_of_type_that_would_misread_is_named(new, fault):
    found = codecs.misread(codecs.shape_of(OLD), codecs.shape_of(new))
    assert found is None if fault is None else fault in found


def test_a_jump_moves_time_only_once_the_next_record_agrees():
    watch, times = Watch(), []
    for day in (0, 0.5, 400, 0.6, 30, 30.1):
        watch.see(int(day * DAY))
        times.append(watch.time)
    assert times == [NEVER, *(int(day * DAY) for day in (0.5, 0.5, 0.6, 0.6, 30.1))]
