import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from uuid import UUID

import msgspec
import pytest
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured

from datastreams import Reject, Topic, Tumbling, formats, pipeline
from datastreams.checks import check_streams
from datastreams.sinks import ModelSink


class Order(msgspec.Struct):
    id: int


words, orders = Topic("checks-words", value=str), Topic("checks-orders", key=UUID, value=Order)
MINUTE = timedelta(minutes=1)


def length(word: str) -> int:
    return len(word)


def owner(word: str) -> User:
    return User()


async def later(word):
    return word


def twice(flow):
    flow.stream(words).to(print)
    flow.stream(words).to(print)


def same_name(flow):
    flow.stream(words).group_by_key().count(name="n")
    flow.stream(words).group_by_key().count(name="n")


@pytest.mark.parametrize(
    ("build", "sentence"),
    [
        (lambda flow: None, "It reads nothing"),
        (lambda flow: flow.stream("words"), "It can read only a Topic"),
        (lambda flow: flow.stream(words).filter(bool), "Nothing comes after filter(bool)"),
        (lambda flow: flow.stream(words).to(words), "what it reads from it, for ever"),
        (
            lambda flow: flow.stream(words).to("orders"),
            "needs a Topic, a sink object or a function",
        ),
        (lambda flow: flow.stream(words).map(length), "map(length) must take 2 arguments"),
        (lambda flow: flow.stream(words).map_values(later), "not an async one"),
        (
            lambda flow: flow.stream(words).map_values(length).to(orders),
            "map_values(length) gives int, but checks-orders takes Order",
        ),
        (lambda flow: flow.stream(words).to(print, rate=0), "must be above zero"),
        (lambda flow: flow.stream(words).to(ModelSink(User, key=["nick"])), "the field 'nick'"),
        (lambda flow: flow.stream(words).nonsense(), "Building it raised AttributeError"),
        (twice, "Two sinks read checks-words"),
        (same_name, "Two steps are named n"),
        (
            lambda flow: flow.stream(words).map_values(lambda w: w).to_table(name="t"),
            "t must write down the values that map_values(<lambda>) gives",
        ),
        (
            lambda flow: flow.stream(words).map_values(owner).to_table(name="t"),
            "User is not made of Structs",
        ),
        (
            lambda flow: flow.table(words).join(flow.table(orders), name="j"),
            "joins str keys with UUID keys",
        ),
        (
            lambda flow: flow.stream(words).join(flow.stream(words), name="j"),
            "within must be a timedelta",
        ),
        (
            lambda flow: flow.stream(words).group_by_key().window(Tumbling(60, grace=MINUTE)),
            "size must be a timedelta",
        ),
        (
            lambda flow: flow.stream(words).group_by_key().aggregate(Order, add=max, name="o"),
            "give every field a default",
        ),
    ],
)
def test_a_mistake_in_a_pipeline_is_named(build, sentence):
    pipeline("mistaken")(build)
    [error] = (each for each in check_streams() if each.obj == "pipeline mistaken")
    assert sentence in error.msg
    assert "\n" not in error.msg


def test_names_are_unique_and_types_must_be_readable():
    for _ in range(2):
        pipeline("again")(lambda flow: flow.stream(words).to(print))
        Topic("again", value=str)
    Topic("users", value=User)
    found = {(error.obj, error.id) for error in check_streams()}
    assert found >= {
        ("pipeline again", "datastreams.E003"),
        ("topic again", "datastreams.E004"),
        ("topic users", "datastreams.E007"),
    }


def test_a_wrong_setting_is_named(settings):
    settings.DATASTREAMS = {"PARTITION": 3}
    [error] = check_streams()
    assert "unknown field `PARTITION`" in error.msg


@pytest.mark.parametrize(
    ("options", "sentence"),
    [({"name": "a b"}, "must be 1 to 200"), ({"name": "n", "key": int}, "formats.INT64")],
)
def test_a_topic_is_checked_as_it_is_declared(options, sentence):
    with pytest.raises(ImproperlyConfigured, match=sentence):
        Topic(value=str, **options)


def test_javas_integers():
    assert formats.INT32.encode(-2) == b"\xff\xff\xff\xfe"
    assert formats.INT64.decode(bytes(6) + b"\1\0") == 256
    with pytest.raises(ValueError, match="8 bytes, got 4"):
        formats.INT64.decode(bytes(4))


def test_publish_refuses_what_the_readers_could_not_take():
    with pytest.raises(Reject, match="Expected `int`, got `str`"):
        orders.publish(UUID(int=1), Order("one"))
    with pytest.raises(Reject, match="MAX_RECORD_BYTES"):
        words.publish("k", "x" * 9_000_000)


def test_mypy_rejects_wrong_types_and_illegal_steps():
    """Each mistake in the file has an ignore comment, which strict mypy reports if unused."""
    sample = Path(__file__).with_name("typed_sample.py")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", sample]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
