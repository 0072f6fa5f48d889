"""The schema registry, with its errors sorted into bad records and outages."""

import functools
import json
from collections.abc import Callable
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from datastreams.conf import conf
from datastreams.errors import Blocked, Unavailable, needs_extra
from datastreams.formats.avro.schema import Schema

with needs_extra("avro"):
    from confluent_kafka import schema_registry as confluent

# The stage does the retrying, where status shows it and a shutdown can interrupt it.
_DEFAULTS = {"timeout": 5, "max.retries": 0}
# The registry's own codes. A 404 without one is from a proxy, or for a wrong URL.
_NO_SUBJECT, _NO_SCHEMA = 40401, 40403


class Registry:
    """Making one checks the settings and connects to nothing."""

    def __init__(self) -> None:
        options: dict[str, Any] = {"url": conf().schema_registry_url.strip()} | _DEFAULTS
        options |= conf().schema_registry
        if not options["url"]:
            raise ImproperlyConfigured("SCHEMA_REGISTRY_URL is not set; ConfluentAvro needs it.")
        try:
            self._client = confluent.SchemaRegistryClient(options)
        except (ValueError, TypeError, OSError) as error:
            # Its message would quote the URL, and so perhaps a password.
            why = "it needs a URL like https://host:8081" if "url" in str(error) else error
            raise ImproperlyConfigured(
                f"The schema registry's settings are wrong: {why}."
            ) from None

    def _ask[T](self, call: Callable[[], T], known: dict[int, Exception]) -> T:
        """`known` has what to raise for some error codes or statuses. All else is an outage."""
        try:
            return call()
        except confluent.SchemaRegistryError as error:
            if meant := known.get(error.error_code) or known.get(error.http_status_code):
                meant.add_note(str(error.error_message))
                raise meant from None
            reason = f"answered HTTP {error.http_status_code}"
        except Exception as error:
            reason = f"gave no usable answer ({type(error).__name__})"
        raise Unavailable(f"The schema registry {reason}.")

    def schema(self, number: int) -> Schema:
        """Raises `ValueError` if there is no such Avro schema, and `Unavailable`."""
        unknown = ValueError(f"the schema registry has no schema {number}")
        found = self._ask(lambda: self._client.get_schema(number), {_NO_SCHEMA: unknown})
        if not found or not found.schema_str:
            raise Unavailable("The schema registry answered without a schema.")
        if (found.schema_type or "AVRO") != "AVRO":
            raise ValueError(f"schema {number} is {found.schema_type}, not Avro")
        references: dict[Any, Any] = {each.name: each for each in found.references or ()}

        def find(name: str) -> Any:
            if name not in references:
                raise ValueError(f"schema {number} does not define {name}")
            where = references[name]
            get = functools.partial(self._client.get_version, where.subject, where.version)
            other = self._ask(get, {}).schema
            references.update((each.name, each) for each in other.references or ())
            return json.loads(other.schema_str or "")

        return Schema(json.loads(found.schema_str), find)

    def number(self, subject: str, schema: Schema, *, register: bool) -> int:
        """Return the schema's id. Raises `Unavailable`: a refusal is no fault of a record."""
        given = confluent.Schema(schema.text, "AVRO")
        if register:
            refused = Blocked(
                f"The schema registry refuses the schema for {subject}: make it compatible with "
                "the subject's earlier versions, or change the subject's compatibility."
            )
            known: dict[int, Exception] = dict.fromkeys((409, 422), refused)
            return self._ask(lambda: self._client.register_schema(subject, given), known)
        missing = Blocked(f"The schema is not registered under {subject}: register it there.")
        known = dict.fromkeys((_NO_SUBJECT, _NO_SCHEMA), missing)
        found: Any = self._ask(lambda: self._client.lookup_schema(subject, given), known)
        return int(found.schema_id)
