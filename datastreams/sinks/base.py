"""The three kinds of sink. The built-in ones are subclasses like any other."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from datastreams.errors import Reject
from datastreams.records import Record


class BaseSink:
    """Making a sink must not connect to anything: it happens whenever a graph is built."""

    def check(self) -> Iterable[str]:
        """Yield one sentence for each mistake in the code, for Django's system checks."""
        return ()

    def open(self) -> None:
        """Called once before the pipeline starts, only in a process that runs it.

        Raise `ImproperlyConfigured` for a missing setting. Must work while the other side is down.
        """

    def __str__(self) -> str:
        return type(self).__name__


class Sink[K, V](BaseSink, ABC):
    """Takes one record at a time, from many threads but never two of one key at once.

    Returning means delivered. Raise `Reject`, `Unavailable`, `Doubtful`, or anything else to retry.
    """

    @abstractmethod
    def send(self, record: Record[K, V]) -> None: ...

    def delete(self, record: Record[K, None]) -> None:
        raise Reject(
            f"The record has no value, which means a delete, and {self} takes no deletes; "
            "put .skip_deletes() before it to ignore them."
        )


class BatchSink[K, V](BaseSink, ABC):
    """Takes whatever is waiting, from many threads. A batch has one record per input key."""

    batch_size = 500

    @abstractmethod
    def send_batch(self, records: Sequence[Record[K, V | None]]) -> Mapping[int, Exception]:
        """Return the error of each record that failed, by its index.

        If it raises anything but an outage, the batch is split to find the record at fault.
        """


class DatabaseSink[K, V](BaseSink, ABC):
    """Writes to Django's default database exactly once: the position commits with the rows."""

    batch_size = 2000

    @abstractmethod
    def write(self, records: Sequence[Record[K, V | None]]) -> None:
        """Called from one thread, in a transaction, with records in order; keys may repeat.

        If it raises, its writes are undone and it is called again with parts of the batch.
        """


class FunctionSink[K, V](Sink[K, V]):
    """What `.to(function)` makes. Make one yourself to handle deletes too."""

    def __init__(
        self,
        send: Callable[[Record[K, V]], object],
        *,
        delete: Callable[[Record[K, None]], object] | None = None,
    ) -> None:
        self._send = send
        self._delete = delete

    def send(self, record: Record[K, V]) -> None:
        self._send(record)

    def delete(self, record: Record[K, None]) -> None:
        (self._delete or super().delete)(record)

    def __str__(self) -> str:
        return getattr(self._send, "__name__", "function")


class DatabaseFunction[K, V](DatabaseSink[K, V]):
    """Calls a function that writes through the ORM, for each record, exactly once."""

    batch_size = 200

    def __init__(
        self,
        write: Callable[[Record[K, V]], object],
        *,
        delete: Callable[[Record[K, None]], object] | None = None,
    ) -> None:
        self._each = FunctionSink(write, delete=delete)

    def write(self, records: Sequence[Record[K, Any]]) -> None:
        for record in records:
            (self._each.delete if record.value is None else self._each.send)(record)

    def __str__(self) -> str:
        return str(self._each)
