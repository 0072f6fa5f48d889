"""One run of Debezium's connector, polled by the thread that made it.

Debezium's own embedded engine would add a thread pool, an offset store and a polling loop of its
own. Kafka Connect's task interface, which that engine calls, needs none of them.
"""

import contextlib
import functools
import time
from array import array
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from datastreams.errors import Unavailable
from datastreams.sources.capture import internals, java
from datastreams.sources.capture.faults import explained

_CONNECT = "org.apache.kafka.connect"
_POSTGRES = "io.debezium.connector.postgresql"


class Batch(NamedTuple):
    lines: list[bytes]
    #: One number for each line, which changes whenever its table's definition may have.
    schemas: Sequence[int]
    records: Any


class Engine:
    """Raises `Blocked` or `Unavailable` when Debezium fails, and cannot be used after that."""

    def __init__(self, options: Mapping[str, str]) -> None:
        java.start()
        self._options = options
        self._task = java.named(f"{_POSTGRES}.PostgresConnectorTask")()
        self._as_json, self._schema_number = _functions()
        self._join = java.named("java.util.stream.Collectors").joining("\n")
        self._position = java.named("java.util.HashMap")()
        self._acknowledged_at = 0.0

    def __enter__(self) -> Self:
        def positions(partitions: Any) -> Any:
            # The first call comes after the task has made its parts, and before it uses them.
            if not self._acknowledged_at:
                internals.keep_values(self._task, self._options["snapshot.mode"] == "no_data")
            return self._position

        reader = java.implement(f"{_CONNECT}.storage.OffsetStorageReader", offsets=positions)
        context = f"{_CONNECT}.source.SourceTaskContext"
        self._task.initialize(java.implement(context, offsetStorageReader=lambda: reader))
        with contextlib.ExitStack() as undo, explained():
            undo.push(self)
            options = java.named("java.util.HashMap")(dict(self._options))
            self._task.start(options)
            if not internals.started(self._task):
                # It keeps a failure to connect to itself, so we try in its place.
                settings = java.named("io.debezium.config.Configuration").from_(options)
                config = java.named(f"{_POSTGRES}.PostgresConnectorConfig")(
                    settings
                ).getJdbcConfig()
                java.named(f"{_POSTGRES}.connection.PostgresConnection")(
                    config, ""
                ).connect().close()
                raise Unavailable("Debezium could not connect to the database.")
            self.pace = internals.Pace(self._task)
            undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        # It may be broken or half started, and holds nothing that the slot does not.
        with contextlib.suppress(java.named("java.lang.Exception")):
            self._task.stop()

    def next(self) -> Batch | None:
        """Return what is waiting, as soon as anything is, or None after a fraction of a second."""
        with explained():
            records = self.pace.poll()
            if records.isEmpty():
                return None
            self._last = records.get(records.size() - 1)
            text = records.stream().map(self._as_json).collect(self._join)
            lines = bytes(memoryview(text.getBytes("UTF-8"))).split(b"\n")
            numbers = records.stream().mapToInt(self._schema_number).toArray()
            return Batch(lines, array("i", bytes(memoryview(numbers))), records)

    def acknowledge(self, *, at_once: bool) -> None:
        """Let the slot move past the transactions that ended before the last record so far."""
        if at_once or time.monotonic() > self._acknowledged_at + 1:
            self._acknowledged_at = time.monotonic()
            with explained():
                self._position.put(self._last.sourcePartition(), self._last.sourceOffset())
                self._task.performCommit()
            java.collect()


@functools.cache
def warm_up() -> None:
    """Load most of what an engine needs, so that one can take over quickly."""
    java.start()
    _functions()
    settings = (
        java.named("io.debezium.config.Configuration").empty().edit().with_("topic.prefix", "x")
    )
    java.named(f"{_POSTGRES}.PostgresConnectorConfig")(settings.build())
    java.named(f"{_POSTGRES}.PostgresConnectorTask")()
    java.named("org.postgresql.Driver")()


@functools.cache
def _functions() -> tuple[Any, Any]:
    """Return Java functions of a record, so that a batch takes a few calls from Python in all."""
    converter = java.named(f"{_CONNECT}.json.JsonConverter")()
    settings = {"schemas.enable": "false", "replace.null.with.default": "false"}
    converter.configure(java.named("java.util.HashMap")(settings), False)
    handles = java.named("java.lang.invoke.MethodHandles")
    record = f"{_CONNECT}.source.SourceRecord"
    schema, value = java.method(record, "valueSchema"), java.method(record, "value")
    # new String(converter.fromConnectData("", record.valueSchema(), record.value()))
    convert = java.method(
        f"{_CONNECT}.json.JsonConverter",
        "fromConnectData",
        *("java.lang.String", f"{_CONNECT}.data.Schema", "java.lang.Object"),
    )
    of_two = handles.filterArguments(convert.bindTo(converter).bindTo(""), 0, schema, value)
    of_one = handles.permuteArguments(of_two, of_two.type().dropParameterTypes(1, 2), 0, 0)
    as_text = handles.publicLookup().unreflectConstructor(
        java.named("java.lang.String").class_.getConstructor(
            java.named("java.lang.Class").forName("[B")
        )
    )
    # System.identityHashCode(record.valueSchema())
    number = java.method("java.lang.System", "identityHashCode", "java.lang.Object")
    return (
        java.function("java.util.function.Function", handles.filterReturnValue(of_one, as_text)),
        java.function(
            "java.util.function.ToIntFunction",
            handles.filterReturnValue(schema.asType(schema.type().generic()), number),
        ),
    )
