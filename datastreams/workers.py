"""What the supervisor runs: stages, sources and chores are all workers."""

import enum
import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from datastreams import registry

if TYPE_CHECKING:
    from datastreams.topics import Topic

logger = logging.getLogger("datastreams")


class State(enum.StrEnum):
    """From worst to best: a pipeline shows the worst state among its stages."""

    DOWN = "down"
    PAUSED = "paused"
    WAITING = "waiting"
    RESTORING = "restoring"
    STARTING = "starting"
    RUNNING = "running"
    STANDBY = "standby"


class Worker(ABC):
    """One long job with a thread of its own."""

    def __init__(self, name: str, *, pipeline: str = "") -> None:
        self.name = name
        self.pipeline = pipeline
        self.state = State.STARTING
        self.reason = ""
        #: Records finished since the process started.
        self.handled = 0
        #: The first readiness probe waits for this. The supervisor sets it if `run` raises.
        self.ready = threading.Event()

    @abstractmethod
    def run(self, stop: threading.Event) -> None:
        """Work until `stop` is set, then return within 6 seconds.

        If it raises, it is called again after a back-off. Meanwhile the worker shows as waiting
        for an outage, as paused for `Blocked`, and as down for anything else.
        """

    def report(self, state: State, reason: str = "") -> None:
        """Set what status shows. The reason is logged, so it holds no payload and no secret."""
        if (state, reason) != (self.state, self.reason):
            self.state, self.reason = state, reason
            bad = state in (State.DOWN, State.PAUSED, State.WAITING)
            level = logging.WARNING if bad else logging.INFO
            logger.log(level, "%s is %s%s", self.name, state, reason and f": {reason}")

    def detail(self) -> dict[str, Any]:
        """Return JSON figures for status. Called from another thread; must not block."""
        return {}


class Source(Worker):
    """Feeds topics from outside. Making one in a `streams.py` is enough to have it run.

    It runs in every process that runs all pipelines, or one that reads any of its topics.
    """

    def __init__(self, name: str, topics: Sequence[Topic[Any, Any]] = ()) -> None:
        super().__init__(name)
        self.topics = list(topics)
        registry.sources.append(self)

    def check(self) -> list[str]:
        """Return one sentence for each mistake, for system checks. Must not connect."""
        return []
