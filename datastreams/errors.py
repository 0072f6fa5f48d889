"""What a step, sink or format raises to say what should happen to a record."""

import contextlib
from collections.abc import Iterator

from django.core.exceptions import ImproperlyConfigured


class Reject(Exception):
    """This record can never succeed as it is: it becomes a dead letter at once."""


class Unavailable(Exception):
    """The other side is down: the stage waits and tries again, using no attempts.

    The message is shown in status and logs, so it must hold no payload and no secret.
    """

    def __init__(self, reason: str = "", *, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Blocked(Unavailable):
    """Nothing can go on until a person acts. The message names the cause and the cure."""


class Doubtful(Exception):
    """Either a bad record or an outage, as with a timeout.

    It counts as a failure if another record has succeeded since the last attempt, and as an
    outage if not. The message may be shown in status and logs.
    """


class PublishError(Exception):
    """Kafka did not confirm a published record."""


class DefinitionError(ImproperlyConfigured):
    """A mistake in a `streams.py`, in one sentence."""


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional library."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImproperlyConfigured(
            f"This needs {error.name}, so run: pip install 'django-datastreams[{extra}]'."
        ) from None
