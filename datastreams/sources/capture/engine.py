"""One run of Debezium's engine, as batches of JSON for the thread that made it."""

import contextlib
import queue
import re
import threading
from array import array
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from datastreams.errors import Blocked, Unavailable
from datastreams.sources.capture import java

_ENGINE = "io.debezium.engine.DebeziumEngine"
_EVENT = "io.debezium.embedded.EmbeddedEngineChangeEvent"


class Batch(NamedTuple):
    lines: list[bytes]
    #: One number for each line, which changes whenever its table's definition may have.
    schemas: Sequence[int]
    last: Any
    committer: Any

    def acknowledge(self) -> None:
        """Let the slot move past these changes and all before them."""
        self.committer.markProcessed(self.last)
        self.committer.markBatchFinished()


class Engine:
    def __init__(self, options: Mapping[str, object]) -> None:
        java.start()
        self._batches: queue.Queue[Batch | Exception] = queue.Queue(1)
        self._value = java.chain("java.util.function.Function", f"{_EVENT}.value")
        self._schema = java.chain(
            "java.util.function.ToIntFunction",
            f"{_EVENT}.sourceRecord",
            "org.apache.kafka.connect.source.SourceRecord.valueSchema",
            "java.lang.System.identityHashCode",
        )
        self._lines = java.named("java.util.stream.Collectors").joining("\n")
        properties = java.named("java.util.Properties")()
        for name, value in options.items():
            properties.setProperty(
                name, str(value).lower() if isinstance(value, bool) else str(value)
            )
        consumer = java.implement(f"{_ENGINE}$ChangeConsumer", handleBatch=self._take)
        self._engine = (
            java.named(_ENGINE)
            .create(java.named("io.debezium.engine.format.Json"))
            .using(properties)
            .using(java.implement(f"{_ENGINE}$CompletionCallback", handle=self._ended))
            .notifying(consumer)
            .build()
        )
        self._thread = threading.Thread(target=self._engine.run, name="debezium", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._batches.shutdown(immediate=True)
        closing = threading.Thread(target=self._close, name="debezium-close", daemon=True)
        closing.start()
        closing.join(3)

    def _close(self) -> None:
        while self._thread.is_alive():
            # It refuses while it starts and while it stops by itself.
            with contextlib.suppress(java.named("java.lang.IllegalStateException")):
                self._engine.close()
            self._thread.join(0.05)

    def next(self, timeout: float) -> Batch | None:
        """Return None if nothing came in time. Raises if the engine has ended."""
        try:
            found = self._batches.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(found, Exception):
            raise found
        return found

    def _take(self, records: Any, committer: Any) -> None:
        try:
            if count := records.size():
                text = records.stream().map(self._value).collect(self._lines)
                lines = bytes(memoryview(text.getBytes("UTF-8"))).split(b"\n")
                numbers = records.stream().mapToInt(self._schema).toArray()
                schemas = array("i", bytes(memoryview(numbers)))
                self._hand_over(Batch(lines, schemas, records.get(count - 1), committer))
        except Exception as error:
            # The reader stops at this, so it acknowledges nothing that comes later.
            java_error = isinstance(error, java.named("java.lang.Throwable"))
            self._hand_over(_failure(error) if java_error else error)

    def _ended(self, success: bool, message: Any, error: Any) -> None:
        self._hand_over(_failure(error))

    def _hand_over(self, item: Batch | Exception) -> None:
        with contextlib.suppress(queue.ShutDown):
            self._batches.put(item)


def _failure(error: Any) -> Exception:
    """Say why the engine ended. Most of Java's messages can quote a row, so few are passed on."""
    causes = []
    while error is not None and len(causes) < 20:
        causes.append(error)
        error = error.getCause()
    for cause in causes:
        message = str(cause.getMessage())
        if (
            isinstance(cause, java.named("java.lang.OutOfMemoryError"))
            or "out of memory" in message
        ):
            return Blocked(
                "A change is too large for Java's heap, and so far over MAX_RECORD_BYTES. Leave its "
                "large column out of the row type, or raise that setting."
            )
        if found := re.search(r"convert data value for '(.+?)' of type (\w+)", message):
            return Blocked(
                f"Debezium cannot read a value of {found[1]} ({found[2]}). "
                "Leave that column out of the row type."
            )
        if isinstance(cause, java.named("java.lang.LinkageError")):
            return Blocked(f"Debezium cannot be loaded: {cause.toString()}")
        if found := re.search(r"The '[\w.]+' value is invalid[^\n]*", message):
            return Blocked(f"The DEBEZIUM setting is wrong: {found[0]}")
    for cause in causes:
        if isinstance(cause, java.named("java.sql.SQLException")):
            state = str(cause.getSQLState())
            detail = f"SQLSTATE {state}" if state.startswith("22") else str(cause.getMessage())
            return Unavailable(f"Debezium cannot read the database: {detail.splitlines()[0]}")
    kinds = ", from ".join(str(cause.getClass().getSimpleName()) for cause in causes)
    return Unavailable(f"Debezium has stopped{kinds and f' with {kinds}'}.")
