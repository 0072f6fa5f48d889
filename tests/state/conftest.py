import contextlib
import uuid

import pytest

from datastreams import Topic, pipeline


class World:
    """Makes topics and one pipeline, on the test driver or on real Kafka."""

    def __init__(self, runner, stack):
        self._runner, self._stack = runner, stack
        self.name = f"t{uuid.uuid4().hex[:12]}"

    def topic(self, name, value, **options):
        return Topic(f"{self.name}-{name}", value=value, **options)

    def output(self, value, **options):
        """One partition, so that the order of all results shows."""
        return self.topic("out", value, partitions=1, **options)

    def declare(self, build, **options):
        return pipeline(self.name, **options)(build)

    def run(self, build, **options):
        return self._stack.enter_context(self._runner(self.declare(build, **options)))


def _world(kind, request):
    # These need Django, which is set up only after this file is read.
    from datastreams.testing import Driver
    from tests.state.harness import Live

    runner = Driver if kind == "driver" else Live
    if runner is Live:
        request.getfixturevalue("transactional_db")
        settings = request.getfixturevalue("settings")
        state = str(request.getfixturevalue("tmp_path"))
        settings.DATASTREAMS = settings.DATASTREAMS | {"PARTITIONS": 3, "STATE_DIR": state}
    with contextlib.ExitStack() as stack:
        yield World(runner, stack)


@pytest.fixture(
    params=["driver", pytest.param("kafka", marks=pytest.mark.django_db(transaction=True))]
)
def both(request):
    yield from _world(request.param, request)


@pytest.fixture
def fake(request):
    yield from _world("driver", request)


@pytest.fixture
def live(request, transactional_db):
    yield from _world("kafka", request)
