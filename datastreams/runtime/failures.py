"""Sorts errors into rejected, failed and unavailable, and puts them into words."""

import enum
import errno
import socket
import traceback
from asyncio import CancelledError
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psycopg
from confluent_kafka import KafkaException

from datastreams.dsl.pipelines import Retry
from datastreams.errors import DefinitionError, Doubtful, PublishError, Reject, Unavailable

#: What user code may raise. Neither `sys.exit()` nor a cancelled task may end its thread.
USER_ERRORS = (Exception, SystemExit, CancelledError)

_OUTAGE_ERRNOS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EHOSTUNREACH, errno.ENETUNREACH}
# PostgreSQL's codes, by prefix. Connection, resources, shutdown, I/O, login, read-only, idle, lock:
_OUTAGE_STATES = ("08", "53", "57P", "58", "28", "25006", "25P03", "55P03")
# Bad data, not null, check, too large for an index:
_REFUSED_STATES = ("22", "23502", "23514", "54000")
_STATEMENT_TIMEOUT = "57014"


class Kind(enum.Enum):
    REJECTED = enum.auto()
    FAILED = enum.auto()
    DOUBTFUL = enum.auto()
    UNAVAILABLE = enum.auto()


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The error and those behind it: HTTP and database libraries wrap the telling one."""
    for _ in range(16):
        if error is None:
            return
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _database_kind(error: psycopg.Error) -> Kind:
    state = error.sqlstate
    if state is None:
        if isinstance(error, psycopg.OperationalError | psycopg.InterfaceError):
            return Kind.UNAVAILABLE
        return Kind.REJECTED if isinstance(error, psycopg.DataError) else Kind.FAILED
    if state.startswith(_OUTAGE_STATES):
        return Kind.UNAVAILABLE
    if state.startswith(_REFUSED_STATES):
        return Kind.REJECTED
    return Kind.DOUBTFUL if state == _STATEMENT_TIMEOUT else Kind.FAILED


def _sort(error: BaseException, retry: Retry) -> tuple[Kind, BaseException]:
    for each in _chain(error):
        if isinstance(each, retry.fail):
            return Kind.FAILED, each
        if isinstance(each, retry.reject):
            return Kind.REJECTED, each
        if isinstance(each, (*retry.unavailable, Unavailable, PublishError)):
            return Kind.UNAVAILABLE, each
        if isinstance(each, Reject):
            return Kind.REJECTED, each
        if isinstance(each, Doubtful | TimeoutError):
            return Kind.DOUBTFUL, each
        if isinstance(each, psycopg.Error):
            return _database_kind(each), each
        if isinstance(each, ConnectionError | socket.gaierror) or (
            isinstance(each, OSError) and each.errno in _OUTAGE_ERRNOS
        ):
            return Kind.UNAVAILABLE, each
    return Kind.FAILED, error


def sort(error: BaseException, retry: Retry | None = None) -> Kind:
    return _sort(error, retry or Retry())[0]


def describe(error: BaseException) -> str:
    """Return words that are safe to log. Most messages may quote a payload, and are left out."""
    kind, telling = _sort(error, Retry())
    if isinstance(telling, Unavailable | Doubtful | PublishError | DefinitionError):
        return str(telling) or type(telling).__name__
    if isinstance(telling, psycopg.Error) and kind is not Kind.REJECTED:
        message = telling.diag.message_primary or str(telling).partition("\n")[0]
        return f"Database: {message}"
    if isinstance(telling, KafkaException):
        return f"Kafka: {telling.args[0].str()}"
    if isinstance(telling, OSError) and telling.strerror:
        return f"{type(telling).__name__}: {telling.strerror}"
    return cause_of(error)


def cause_of(error: BaseException) -> str:
    """Return the exception's class and what sort it is, or else the line that raised it.

    An exception may say what sort it is in `summary`, in words with no payload and few values.
    """
    kind, behind = type(error), list(_chain(error))[1:]
    ours = kind.__module__.startswith(("builtins", "datastreams."))
    name = kind.__qualname__ if ours else f"{kind.__module__}.{kind.__qualname__}"
    database = [type(each).__name__ for each in behind if isinstance(each, psycopg.Error)]
    if summary := getattr(error, "summary", "") or next(iter(database), ""):
        return f"{name} ({summary})"
    frames = list(traceback.walk_tb(error.__traceback__))
    # Our own lines mean nothing to an operator, and move with each release.
    if not frames or frames[-1][0].f_globals.get("__name__", "").startswith("datastreams."):
        return f"{name} ({type(behind[0]).__name__})" if behind else name
    frame, line = frames[-1]
    return f"{name} at {Path(frame.f_code.co_filename).name}:{line}"


def _storable(text: str, limit: int) -> str:
    if len(text) > limit:
        text = f"{text[: limit // 2]} … {text[-limit // 2 :]}"
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()


@dataclass(slots=True)
class Failure:
    """A judged error. It keeps no frames, and so none of their memory."""

    kind: Kind
    step: str
    cause: str
    error: str
    traceback: str
    #: How many records had succeeded by then.
    successes: int

    @classmethod
    def of(cls, error: BaseException, kind: Kind, step: str, successes: int) -> Failure:
        parts = traceback.format_exception(error)
        trace = _storable("".join(_storable(part, 2000) for part in parts), 16_000)
        message = _storable(f"{type(error).__name__}: {error}".removesuffix(": "), 2000)
        return cls(kind, step, cause_of(error), message, trace, successes)
