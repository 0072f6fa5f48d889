"""One Avro schema, and the bytes that it reads and writes."""

import json
import os
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

from datastreams.errors import DefinitionError, needs_extra

with needs_extra("avro"):
    import fastavro
    from fastavro.repository import AbstractSchemaRepository
    from fastavro.schema import load_schema

    from datastreams.formats.avro.reading import reader


class _Repository(AbstractSchemaRepository):
    def __init__(self, root: Any, find: Callable[[str], Any]) -> None:
        self._root, self._find = root, find
        self.looked_further = False

    def load(self, name: str) -> Any:
        self.looked_further |= bool(name)
        return self._find(name) if name else self._root


class Schema:
    """`find` returns the definition of a named type that `root` uses and does not define."""

    def __init__(self, root: Any, find: Callable[[str], Any]) -> None:
        repository = _Repository(root, find)
        whole = load_schema("", repo=repository, _write_hint=False)
        #: For a registry: with every type that it uses, and if possible as its author wrote it.
        self.text = json.dumps(whole if repository.looked_further else root)
        self.named: dict[str, Any] = {}
        self.parsed: Any = fastavro.parse_schema(whole, self.named)
        self.name: str = whole.get("name", "") if isinstance(whole, dict) else ""
        self.read = reader(self.parsed, self.named)
        self._logical_fields = {
            (name, field["name"], str(field["type"]))
            for name, record in self.named.items()
            for field in record.get("fields", ())
            if "logicalType" in str(field["type"]) + str(self._definitions(field["type"]))
        }

    def _definitions(self, kind: Any) -> list[Any]:
        return [definition for name, definition in self.named.items() if repr(name) in str(kind)]

    def write(self, value: Any) -> bytes:
        # The writer alone would turn 1.9 into 1 and "no" into true.
        try:
            fastavro.validate(value, self.parsed)
        except fastavro.validation.ValidationError as error:
            raise ValueError("; ".join(map(str, error.errors))) from None
        return self._write(value)

    def _write(self, value: Any) -> bytes:
        buffer = BytesIO()
        fastavro.schemaless_writer(
            buffer, self.parsed, value, strict_allow_default=True, disable_tuple_notation=True
        )
        return buffer.getvalue()

    def reader_of(self, writer: Schema) -> Callable[[bytes], Any]:
        """Return the function that reads what `writer` wrote as a value of this schema."""

        def resolve(data: bytes) -> Any:
            writer.read(data)  # so that fastavro sees only what is sound
            return fastavro.schemaless_reader(BytesIO(data), writer.parsed, self.parsed)

        if writer.text == self.text:
            return self.read
        if self._logical_fields <= writer._logical_fields:
            return resolve
        # fastavro applies only the writer's logical types, so a default for a date would stay 0.
        return lambda data: self.read(self._write(resolve(data)))


def local(source: str | os.PathLike[str] | dict[str, Any]) -> Schema:
    """Load a schema. A type that a file only names is in `<full name>.avsc` beside it."""
    path = None if isinstance(source, dict) else Path(source)

    def find(name: str) -> Any:
        if not path or not path.with_name(f"{name}.avsc").is_file():
            raise LookupError(f"the type {name} is defined neither in it nor in {name}.avsc")
        return json.loads(path.with_name(f"{name}.avsc").read_bytes())

    try:
        return Schema(json.loads(path.read_bytes()) if path else source, find)
    except Exception as error:
        why = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise DefinitionError(f"The Avro schema {path or 'given'} is wrong: {why}.") from None
