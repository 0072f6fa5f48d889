"""The two Avro formats."""

import copy
import functools
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal, Self

import msgspec
from django.core.exceptions import ImproperlyConfigured

from datastreams.errors import Blocked
from datastreams.formats.avro import types
from datastreams.formats.base import Format
from datastreams.formats.basic import type_name
from datastreams.formats.events import to_plain

if TYPE_CHECKING:
    from datastreams.formats.avro.registry import Registry
    from datastreams.formats.avro.schema import Schema

#: The path of an `.avsc` file, or a schema itself.
type Source = str | os.PathLike[str] | dict[str, Any]


def _load(source: Source) -> Schema:
    from datastreams.formats.avro.schema import local

    return local(source)


class BaseAvro[T](Format[T]):
    """Converts between the topic's Python type and the plain values of its schema."""

    def __init__(self, schema: Source, holds: type[T] | None) -> None:
        self.schema = _load(schema)
        self._declared = holds
        self.holds = holds or types.python_type(self.schema.parsed, self.schema.named)
        self.name = f"Avro {self.schema.name}".strip()

    def _write(self, value: T) -> bytes:
        return self.schema.write(to_plain(value))

    def _reader_of(self, writer: Schema) -> Callable[[bytes], T]:
        read, holds = self.schema.reader_of(writer), self._declared
        return read if holds is None else lambda data: msgspec.convert(read(data), holds)

    def check(self) -> Iterator[str]:
        name = type_name(self.holds)
        try:
            held = msgspec.inspect.type_info(self._declared or Any)
        except TypeError as error:
            yield f"{name} cannot be read from Avro: {error}."
        else:
            yield from types.mismatches(self.schema.parsed, held, self.schema.named, name, set())


class Avro[T = Any](BaseAvro[T]):
    """Avro's binary form with no header. Records are dicts, unless `holds` gives their type.

    The bytes do not name their schema, so if the topic has another, give that as `written_with`.
    """

    def __init__(
        self, schema: Source, holds: type[T] | None = None, *, written_with: Source | None = None
    ) -> None:
        super().__init__(schema, holds)
        self._writer = self.schema if written_with is None else _load(written_with)
        self.decode = self._reader_of(self._writer)
        self.encode = self._write if written_with is None else self._write_as_the_topic

    def _write_as_the_topic(self, value: T) -> bytes:
        ours = self._write(value)
        theirs = self._writer.write(self._writer.reader_of(self.schema)(ours))
        if self._write(self.decode(theirs)) != ours:
            raise ValueError("the schema in written_with cannot hold all of this value")
        return theirs


class ConfluentAvro[T = Any](BaseAvro[T]):
    """Confluent's wire format: a zero byte, a schema's id in the registry, and Avro.

    Any record is read as `schema`, whichever version wrote it. The first write registers `schema`
    under `subject`, by default `<topic>-value` or `<topic>-key`, or with `register=False` finds it.
    """

    def __init__(
        self,
        schema: Source,
        holds: type[T] | None = None,
        *,
        subject: str = "",
        register: bool = True,
    ) -> None:
        super().__init__(schema, holds)
        self.name = f"Confluent {self.name}"
        self.subject = subject
        self._register = register
        self._bind()

    def _bind(self) -> None:
        self.encode, self.decode = self._encode, self._decode
        self._header = b""
        self._reader = functools.lru_cache(1000)(self._fetch_reader)

    def on_topic(self, topic: str, side: Literal["key", "value"]) -> Self:
        bound = copy.copy(self)
        bound.subject = self.subject or f"{topic}-{side}"
        bound._bind()
        return bound

    @functools.cached_property
    def _registry(self) -> Registry:
        try:
            from datastreams.formats.avro.registry import Registry

            return Registry()
        except ImproperlyConfigured as error:
            raise Blocked(str(error)) from None

    def _fetch_reader(self, number: bytes) -> Callable[[bytes], T]:
        return self._reader_of(self._registry.schema(int.from_bytes(number, signed=True)))

    def _decode(self, data: bytes) -> T:
        if len(data) < 5 or data[0]:
            raise ValueError("it does not start with a zero byte and a schema id of 4 bytes")
        return self._reader(data[1:5])(data[5:])

    def _encode(self, value: T) -> bytes:
        data = self._write(value)
        if not self._header:
            number = self._registry.number(self.subject, self.schema, register=self._register)
            self._header = number.to_bytes(5)
        return self._header + data
