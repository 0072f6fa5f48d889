import contextlib

from datastreams.sources.capture.source import CaptureSource
from tests.support import kafka
from tests.support.running import running
from tests.support.waiting import eventually


@contextlib.contextmanager
def capturing(*things, alias="default"):
    """Run one capture of the topics among `things`, and the pipelines among them."""
    topics = [thing for thing in things if hasattr(thing, "table")]
    source = CaptureSource(alias, topics)
    with running(source, *(thing for thing in things if thing not in topics)):
        yield source


def in_state(worker, state):
    def check():
        assert worker.state == state, f"{worker.state}: {worker.reason}"
        return worker.reason or True

    return eventually(check)


def changes(topic, count):
    """Wait for `count` changes, and return (key, change) for all that there are."""

    def check():
        found = [message for message in kafka.read(topic.name) if message.value()]
        assert len(found) >= count
        return [(topic.key.decode(m.key()), topic.value.decode(m.value())) for m in found]

    return eventually(check)


def latest(topic):
    """Return the rows that a reader of the whole topic ends up with."""
    rows = {key: change.after for key, change in changes(topic, 1)}
    return {key: row for key, row in rows.items() if row is not None}
