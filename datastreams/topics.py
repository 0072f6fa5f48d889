"""A topic, declared once with the types of its keys and values."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from datastreams import publishing, registry
from datastreams.conf import conf
from datastreams.errors import DefinitionError, PublishError, Reject, Unavailable
from datastreams.formats.base import Format
from datastreams.formats.basic import TEXT, format_for
from datastreams.kafka import cluster
from datastreams.kafka.sending import Outgoing, check_size

if TYPE_CHECKING:
    from typing_extensions import TypeForm


def check_name(kind: str, name: str) -> str:
    """Names end up in topic names, so they all follow Kafka's rule."""
    if not re.fullmatch(r"[A-Za-z0-9_-][A-Za-z0-9._-]{0,199}", name):
        raise DefinitionError(
            f"The {kind} name {name!r} must be 1 to 200 letters, digits, dots, - or _."
        )
    return name


class Topic[K, V]:
    """`key` and `value` are types or formats: `str` and `UUID` are text, most others JSON.

    `partitions`, `compact` and `config` apply only when Datastreams creates the topic.
    """

    def __init__(
        self,
        name: str,
        *,
        key: TypeForm[K] | Format[K] = TEXT,  # type: ignore[assignment]
        value: TypeForm[V] | Format[V],
        partitions: int | None = None,
        compact: bool = False,
        config: Mapping[str, str] | None = None,
    ) -> None:
        #: The name in Kafka, with the `PREFIX` setting before it.
        self.name = conf().prefix + check_name("topic", name)
        self.key: Format[K] = format_for(key, "key").on_topic(self.name, "key")
        self.value: Format[V] = format_for(value, "value").on_topic(self.name, "value")
        self.partitions = partitions
        self.config = ({"cleanup.policy": "compact"} if compact else {}) | dict(config or {})
        registry.topics.append(self)

    def ensure(self) -> cluster.TopicInfo:
        """Create the topic if it is missing. Raises `Unavailable`."""
        return cluster.ensure(self.name, self.partitions, self.config)

    def encode(
        self, key: K | None, value: V | None, headers: Mapping[str, bytes] | None = None
    ) -> Outgoing:
        """Raises `Reject` if the topic's readers could not take the record."""
        key_bytes = self._checked(self.key, key, "key")
        value_bytes = self._checked(self.value, value, "value")
        check_size(key_bytes, value_bytes)
        return Outgoing(self.name, key_bytes, value_bytes, list((headers or {}).items()))

    def _checked[T](self, format: Format[T], given: T | None, side: str) -> bytes | None:
        if given is None:
            return None
        try:
            data = format.encode(given)
            format.decode(data)
        except Unavailable:
            raise
        except Exception as error:
            raise Reject(f"The {side} does not fit {self.name} ({format}): {error}") from error
        return data

    def publish(
        self,
        key: K | None,
        value: V | None,
        *,
        headers: Mapping[str, bytes] | None = None,
        using: str | None = None,
    ) -> None:
        """Return once Kafka has the record. A value of None is a delete.

        Inside `atomic()` it is sent if and only if that transaction, or the one on `using`,
        commits. Raises `Reject` for a record that does not fit the topic, and `PublishError`
        within 15 seconds if Kafka does not confirm it.
        """
        try:
            publishing.publish(self, self.encode(key, value, headers), using)
        except Unavailable as error:
            raise PublishError(str(error)) from error

    def __repr__(self) -> str:
        return f"<Topic {self.name}>"
