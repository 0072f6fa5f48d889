"""Gives each worker a thread, and starts it again when it fails."""

import logging
import threading
import time
import traceback
from collections.abc import Sequence

from django.db import connections

from datastreams.errors import Blocked
from datastreams.runtime import failures
from datastreams.runtime.gate import back_off
from datastreams.runtime.heartbeat import Pulse
from datastreams.workers import State, Worker

logger = logging.getLogger("datastreams")

STOP_SECONDS = 8.0
MAX_RESTART_DELAY = 5.0
#: A worker that has run this long starts its back-off afresh.
HEALTHY_SECONDS = 30.0

_current: Supervisor | None = None


def current() -> Supervisor | None:
    """Return the supervisor that runs in this process, if one does."""
    return _current


class Supervisor:
    def __init__(self, workers: Sequence[Worker]) -> None:
        self.workers = list(workers)
        self._pulse = Pulse(self.workers)
        self._stop = threading.Event()
        self._deadline = 0.0
        self._threads = [
            threading.Thread(target=self._keep_running, args=[each], name=each.name, daemon=True)
            for each in (*self.workers, self._pulse)
        ]

    def start(self) -> None:
        global _current
        _current = self
        for thread in self._threads:
            thread.start()

    def ready(self) -> bool:
        """Once true it stays true until a stop: an outage must not take the web out of service."""
        workers = (*self.workers, self._pulse)
        return not self._stop.is_set() and all(worker.ready.is_set() for worker in workers)

    def live(self) -> bool:
        return self._stop.is_set() or all(thread.is_alive() for thread in self._threads)

    def request_stop(self) -> None:
        if not self._stop.is_set():
            self._deadline = time.monotonic() + STOP_SECONDS
            self._stop.set()

    def stop(self) -> None:
        """Work that has not ended in time is left for the next owner to do again."""
        global _current
        self.request_stop()
        for thread in self._threads:
            if thread.is_alive():
                thread.join(max(0, self._deadline - time.monotonic()))
            if thread.is_alive():
                logger.warning("%s did not stop in time; its work is handed back", thread.name)
        _current = None

    def _keep_running(self, worker: Worker) -> None:
        rounds = 0
        while not self._stop.is_set():
            started = time.monotonic()
            try:
                worker.run(self._stop)
            except failures.USER_ERRORS as error:
                self._report(worker, error)
            finally:
                connections.close_all()
            if not worker.pipeline:  # a stage is ready only once its topics exist
                worker.ready.set()
            rounds = 0 if time.monotonic() - started > HEALTHY_SECONDS else rounds + 1
            self._stop.wait(back_off(rounds, MAX_RESTART_DELAY))

    def _report(self, worker: Worker, error: BaseException) -> None:
        reason = failures.describe(error)
        if isinstance(error, Blocked):
            worker.report(State.PAUSED, reason)
        elif failures.sort(error) in (failures.Kind.UNAVAILABLE, failures.Kind.DOUBTFUL):
            worker.report(State.WAITING, reason)
        else:
            if (worker.state, worker.reason) != (State.DOWN, reason):
                # The frames alone: a message may quote a payload.
                frames = "".join(traceback.format_tb(error.__traceback__))
                logger.error("%s has failed: %s\n%s", worker.name, reason, frames.rstrip())
            worker.report(State.DOWN, reason)
