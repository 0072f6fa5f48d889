"""Tells the database what this process's workers are doing, and learns what is paused."""

import os
import socket
import threading
import time
from collections.abc import Sequence

import msgspec
from django.db import close_old_connections, connection

from datastreams.models import Heartbeat
from datastreams.runtime.stage import StageWorker
from datastreams.workers import State, Worker

_BEAT = """
    WITH beat AS (
        INSERT INTO datastreams_heartbeat
            (process, worker, pipeline, state, reason, handled, rate, detail, at)
        SELECT %s, *, now() FROM jsonb_to_recordset(%s::jsonb) AS given(
            worker text, pipeline text, state text, reason text, handled bigint, rate float8,
            detail jsonb
        )
        ON CONFLICT (process, worker) DO UPDATE SET
            state = excluded.state, reason = excluded.reason, handled = excluded.handled,
            rate = excluded.rate, detail = excluded.detail, at = excluded.at
    ), swept AS (
        DELETE FROM datastreams_heartbeat WHERE process <> %s AND at < now() - interval '1 hour'
    )
    SELECT pipeline FROM datastreams_pause
"""


class Pulse(Worker):
    def __init__(self, workers: Sequence[Worker]) -> None:
        super().__init__("heartbeat")
        self._workers = workers
        self.process = f"{socket.gethostname()}:{os.getpid()}"
        self._counted_at = time.monotonic()
        self._counts = dict.fromkeys(workers, 0)
        self._rates = dict.fromkeys(workers, 0.0)

    def run(self, stop: threading.Event) -> None:
        told, beat_at = None, 0.0
        while not stop.is_set():
            states = [(worker.state, worker.reason) for worker in self._workers]
            if states != told or time.monotonic() >= beat_at + Heartbeat.INTERVAL:
                told, beat_at = states, time.monotonic()
                self._beat()
                close_old_connections()
                self.ready.set()
                self.report(State.RUNNING)
            stop.wait(0.25)
        names = [worker.name for worker in self._workers]
        Heartbeat.objects.filter(process=self.process, worker__in=names).delete()

    def _beat(self) -> None:
        if (elapsed := time.monotonic() - self._counted_at) >= Heartbeat.INTERVAL / 2:
            counts = {worker: worker.handled for worker in self._workers}
            self._rates = {each: (counts[each] - self._counts[each]) / elapsed for each in counts}
            self._counts, self._counted_at = counts, time.monotonic()
        rows = [
            {
                "worker": worker.name,
                "pipeline": worker.pipeline,
                "state": worker.state,
                "reason": worker.reason.replace("\0", "")[:4000],
                "handled": worker.handled,
                "rate": self._rates[worker],
                "detail": worker.detail(),
            }
            for worker in self._workers
        ]
        with connection.cursor() as cursor:
            cursor.execute(_BEAT, [self.process, msgspec.json.encode(rows).decode(), self.process])
            paused = {name for (name,) in cursor.fetchall()}
        for worker in self._workers:
            if isinstance(worker, StageWorker):
                worker.paused = worker.pipeline in paused
