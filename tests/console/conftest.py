import io
import itertools
from datetime import UTC, datetime

import msgspec
import pytest
from django.apps import apps
from django.core.management import call_command

from datastreams import Topic, pipeline, registry


class Order(msgspec.Struct):
    number: int
    note: str = ""


@pytest.fixture(autouse=True)
def _no_examples(_restore_registry):
    for declared in (registry.topics, registry.pipelines, registry.sources):
        declared.clear()


@pytest.fixture
def orders(name):
    return Topic(name, key=str, value=Order, partitions=2)


@pytest.fixture
def delivered():
    return []


@pytest.fixture
def shipping(orders, delivered):
    """A pipeline, named as its topic is, that appends each order's number to `delivered`."""

    def ship(record):
        delivered.append(record.value.number)

    return pipeline(orders.name)(lambda flow: flow.stream(orders).to(ship))


@pytest.fixture
def park(db, shipping):
    """Makes rows as the runtime leaves them, for tests in which no stage needs to run."""
    # This file is imported before Django is set up.
    from datastreams.models import Parked, Position

    name = shipping.name
    place = {"pipeline": name, "topic": name, "topic_id": "", "partition": 0}
    position = Position.objects.create(**place, stage=shipping.stages[0].name, next_offset=0)
    offsets = itertools.count()

    def park(key=b"k", value=b'{"number":1}', state="dead", **fields):
        offset, now = next(offsets), datetime.now(UTC)
        failure = {"step": "ship", "cause": "ValueError at a.py:1", "error": "no", "failed_at": now}
        fields = place | {"headers": msgspec.msgpack.encode([])} | fields
        return Parked.objects.create(
            **(failure if state != "held" else {}) | fields,
            position=position,
            sequence=offset,
            offset=offset,
            timestamp=0,
            key=key,
            lane=key,
            value=value,
            state=state,
            holds=True,
            parked_at=now,
        )

    return park


@pytest.fixture
def command(monkeypatch):
    def command(*args, input="", encoding="utf-8"):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(input.encode(encoding))))
        out = io.StringIO()
        call_command("streams", *map(str, args), stdout=out, stderr=io.StringIO())
        return out.getvalue()

    return command


@pytest.fixture
def staff(client, db, django_user_model):
    """Logs the client in as a user with just these permissions of the console."""
    user = django_user_model.objects.create(username="operator", is_staff=True)
    client.force_login(user)

    def allow(*codenames):
        permissions = apps.get_model("auth.Permission").objects
        user.user_permissions.set(permissions.filter(codename__in=codenames))
        return client

    return allow


@pytest.fixture
def root(client, db, django_user_model):
    client.force_login(django_user_model.objects.create_superuser("root"))
    return client
