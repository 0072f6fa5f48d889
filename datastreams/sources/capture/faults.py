"""Turns Java's exceptions into what a worker raises."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from datastreams.errors import Blocked, Unavailable
from datastreams.sources.capture import java


@contextlib.contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except java.named("java.lang.Throwable") as error:
        raise _failure(error) from None


def _failure(error: Any) -> Exception:
    """Say what went wrong. Most of Java's messages can quote a row, so few are passed on."""
    causes: list[Any] = []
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
                "A change is too large for Java's heap, and so far over MAX_RECORD_BYTES. Leave "
                "its large column out of the row type, or raise that setting."
            )
        if found := re.search(r"convert data value for '(.+?)' of type (\w+)", message):
            return Blocked(
                f"Debezium cannot read a value of {found[1]} ({found[2]}). "
                "Leave that column out of the row type."
            )
        if isinstance(cause, java.named("java.lang.LinkageError")):
            return Blocked(f"Debezium cannot be loaded: {cause.toString()}")
        if "Error configuring an instance" in message:
            return Blocked("Debezium refuses an option in the DEBEZIUM setting.")
    for cause in causes:
        if isinstance(cause, java.named("java.sql.SQLException")):
            state = str(cause.getSQLState())
            detail = f"SQLSTATE {state}" if state.startswith("22") else str(cause.getMessage())
            return Unavailable(f"Debezium cannot read the database: {detail.splitlines()[0]}")
    kinds = ", from ".join(str(cause.getClass().getSimpleName()) for cause in causes)
    return Unavailable(f"Debezium has stopped{kinds and f' with {kinds}'}.")
