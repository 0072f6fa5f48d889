import contextlib
import io
from decimal import Decimal

import msgspec
from django.core.management import CommandError, call_command

from datastreams import capture, pipeline, registry
from datastreams.sinks.base import FunctionSink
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


def collecting(name, topic):
    """Return a pipeline that keeps the table's rows in a dict, and the dict."""
    rows = {}

    @pipeline(name, threads=2)
    def collect(flow):
        sink = FunctionSink(
            lambda record: rows.update({record.key: record.value}),
            delete=lambda record: rows.pop(record.key, None),
        )
        flow.table(topic).to(sink)

    return collect, rows


def streams(*arguments):
    """Run `manage.py streams`, and return what it printed, its error included."""
    output = io.StringIO()
    try:
        call_command("streams", *arguments, stdout=output, stderr=output)
    except CommandError as error:
        output.write(f"Error: {error}")
    return output.getvalue()


def redeploy():
    """Forget what has been declared, as a new process would."""
    for declared in (registry.topics, registry.pipelines, registry.sources):
        declared.clear()


class Item(msgspec.Struct):
    id: int
    note: str | None
    amount: Decimal | None
    rank: int | None


def items(sql, name, **options):
    sql.execute(
        f"CREATE TABLE {name} (id int PRIMARY KEY, note text, amount numeric(8, 2),"
        " rank int DEFAULT 7, secret text DEFAULT 'hidden')"
    )
    return capture(name, topic=name, row=Item, key=int, **options)
