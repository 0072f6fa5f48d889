"""What Debezium has no option for. All use of its private fields is here, for version 3.6."""

import time
from typing import Any

from datastreams.sources.capture import java

#: Names the schema of a column that comes as PostgreSQL's text; the column's type follows it.
_AS_TEXT = "datastreams.text."


def _get(owner: Any, name: str) -> Any:
    return java.field(owner, name).get(owner)


def started(task: Any) -> bool:
    return _get(task, "coordinator") is not None


def keep_values(task: Any, streaming: bool) -> None:
    """Stop Debezium from altering values, or failing on them."""
    config = _get(_get(task, "offsetContextLoader"), "connectorConfig")
    if streaming:
        # It asks today's catalog whether the columns of an older change may be NULL, and writes 0
        # or "" for the NULLs of those that may not. It does not ask about those that this omits.
        nothing = java.implement(
            "io.debezium.relational.Tables$ColumnNameFilter", matches=lambda *_: False
        )
        java.field(config, "columnFilter").set(config, nothing)

    # It fails on arrays of several dimensions or of intervals, and rounds the times in others.
    handles = java.named("java.lang.invoke.MethodHandles")
    text = java.method("java.util.Objects", "toString", "java.lang.Object", "java.lang.String")
    interface = "io.debezium.spi.converter.CustomConverter"
    to_text = java.function(f"{interface}$Converter", handles.insertArguments(text, 1, [None]))

    def convert(column: Any, registration: Any) -> None:
        kind = types.get(column.nativeType())
        builder = java.named("org.apache.kafka.connect.data.SchemaBuilder").string().optional()
        if kind.isArrayType():
            name = f"{_AS_TEXT}_{kind.getElementType().getRootType().getName()}"
            registration.register(builder.name(name), to_text)
        elif kind.getName() == "timetz":
            registration.register(builder, to_text)

    # It moves a time with a zone to UTC. In the stream that is before any converter sees it.
    types = _get(task, "jdbcConnection").getTypeRegistry()
    if streaming:
        timetz = java.named("java.lang.Integer")(types.get("timetz").getOid())
        _get(types, "oidToType").put(timetz, types.get("text"))
    kind = java.named("io.debezium.relational.CustomConverterRegistry")
    registry = config.getServiceRegistry().getService(kind)
    converters = java.named("java.util.ArrayList")(_get(registry, "converters"))
    converters.add(java.implement(interface, converterFor=convert))
    java.field(registry, "converters").set(registry, converters)


def columns(record: Any) -> dict[str, str | None]:
    """Return a change's columns, each with its type if it comes as text, or "bytes", or None."""
    found: dict[str, str | None] = {}
    for field in record.valueSchema().field("after").schema().fields():
        name = str(field.schema().name() or field.schema().type().getName())
        wanted = name == "bytes" or name.startswith(_AS_TEXT)
        found[str(field.name())] = name.removeprefix(_AS_TEXT) if wanted else None
    return found


class Pace:
    """Debezium sleeps for one fixed interval twice: before it reads, and before it hands over.

    An interval short enough for a quick delivery costs several percent of a core at rest. This
    makes the first follow the traffic, and does away with the second.
    """

    #: The pause in milliseconds, after so many seconds with no change.
    PAUSES = ((3, 100), (0.4, 25), (0, 2))

    def __init__(self, task: Any) -> None:
        self._task = task
        self._queue = _get(task, "queue")
        self._capacity = self._queue.totalCapacity()
        self._batch_size = java.field(self._queue, "maxBatchSize")
        self._pause_ms = 0
        self._busy_at = time.monotonic()

    def waiting(self) -> int:
        return int(self._capacity - self._queue.remainingCapacity())

    def poll(self) -> Any:
        # A poll waits for a full batch. So a batch is what has come, or else the first to come.
        self._batch_size.setInt(self._queue, max(1, self.waiting()))
        records = self._task.poll()
        self._batch_size.setInt(self._queue, self._capacity)
        return records

    def follow(self, *, busy: bool) -> None:
        if busy:
            self._busy_at = time.monotonic()
        quiet = time.monotonic() - self._busy_at
        pause_ms = next(pause for after, pause in self.PAUSES if quiet >= after)
        if pause_ms != self._pause_ms and (
            stream := _get(_get(self._task, "coordinator"), "streamingSource")
        ):
            self._pause_ms = pause_ms
            pause = java.named("java.time.Duration").ofMillis(pause_ms)
            strategy = java.named("io.debezium.util.DelayStrategy").constant(pause)
            java.field(stream, "pauseNoMessage").set(stream, strategy)
