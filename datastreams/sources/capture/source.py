"""The worker that captures one database."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import psycopg
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured

from datastreams import registry
from datastreams.errors import Blocked
from datastreams.sources.capture.topic import CapturedTopic
from datastreams.topics import Topic
from datastreams.workers import Source


class CaptureSource(Source):
    """One slot and one engine for all captured tables of a database, on one replica at a time."""

    def __init__(self, alias: str, topics: Sequence[Topic[Any, Any]]) -> None:
        super().__init__(f"capture/{alias}", topics)
        self.alias = alias
        self.captured = [topic for topic in topics if isinstance(topic, CapturedTopic)]
        #: For status. Another thread copies it, so its values are replaced and never changed.
        self.figures: dict[str, Any] = {}

    @staticmethod
    def declared() -> list[CaptureSource]:
        return [source for source in registry.sources if isinstance(source, CaptureSource)]

    @property
    def publication(self) -> str:
        """The publication that an administrator has made, if one was named."""
        return max((topic.publication for topic in self.captured), default="")

    def check(self) -> list[str]:
        return list(self._mistakes())

    def _mistakes(self) -> Iterator[str]:
        if self.alias not in settings.DATABASES:
            yield f"A capture names the database {self.alias!r}, which is not in DATABASES."
        elif "postg" not in str(settings.DATABASES[self.alias].get("ENGINE")):
            yield f"Only PostgreSQL can be captured, and the database {self.alias!r} is not."
        if len({topic.publication for topic in self.captured} - {""}) > 1:
            yield f"The captures of the database {self.alias!r} must share one publication."
        tables = [topic.table for topic in self.captured]
        for table in sorted({table for table in tables if tables.count(table) > 1}):
            yield f"The table {table} is captured twice; let the pipelines share one topic."

    def run(self, stop: threading.Event) -> None:
        try:
            from datastreams.sources.capture.run import run

            run(self, stop)
        except ImproperlyConfigured as error:  # no pydbzengine, or no Java
            raise Blocked(str(error)) from error

    def detail(self) -> dict[str, Any]:
        return {"database": self.alias, "topics": [t.name for t in self.topics], **self.figures}


@checks.register(checks.Tags.database)
def check_slots(databases: Sequence[str] | None = None, **_: Any) -> list[checks.CheckMessage]:
    """`migrate` runs this, so the deploy that removes the last capture is told of its slot."""
    from datastreams.sources.capture import operations
    from datastreams.sources.capture.database import Database

    found: list[checks.CheckMessage] = []
    for alias in operations.postgres_aliases() if databases else ():
        # A database that is down is for others to report.
        with contextlib.suppress(psycopg.Error, ImproperlyConfigured), Database(alias) as database:
            sentences = operations.unused_slots(database)
            found += [checks.Warning(each, id="datastreams.W001") for each in sentences]
    return found
