"""The chore that keeps an hour of history for the charts, and sends the mail."""

import threading
import time
from collections.abc import Mapping, Sequence

from django.db import close_old_connections

from datastreams.console import alerts
from datastreams.console.status import live_beats, status
from datastreams.models import Heartbeat
from datastreams.models.history import Sample
from datastreams.workers import State, Worker

SLOTS = Sample.KEPT // Sample.INTERVAL


def current_slot() -> int:
    return int(time.time() // Sample.INTERVAL)


class Sampler(Worker):
    """Every process runs one, and any of them records for all."""

    def __init__(self) -> None:
        super().__init__("sampler")
        self._before: dict[tuple[str, str], Heartbeat] = {}

    def run(self, stop: threading.Event) -> None:
        self.ready.set()
        self.report(State.RUNNING)
        while not stop.wait(Sample.INTERVAL - time.time() % Sample.INTERVAL + 0.01):
            try:
                self.sample(current_slot())
                alerts.mail_news()
            finally:
                close_old_connections()

    def sample(self, slot: int) -> None:
        rates = self._rates(live_beats())
        if Sample.objects.filter(slot=slot).exists():
            return
        found = status(ages=False)
        samples = [
            Sample(name=each.name, slot=slot, rate=each.intake(rates), lag=each.lag)
            for each in found.pipelines
        ]
        samples += [
            Sample(name=each.name, slot=slot, rate=rates.get(each.name, 0))
            for each in found.sources
        ]
        Sample.objects.bulk_create(samples, ignore_conflicts=True)
        Sample.objects.filter(slot__lte=slot - SLOTS).delete()

    def _rates(self, beats: Mapping[str, Sequence[Heartbeat]]) -> dict[str, float]:
        """Return each worker's mean since the last call; a beat's own rate would miss bursts."""

        def rate(beat: Heartbeat) -> float:
            before = self._before.get((beat.process, beat.worker))
            if before is None or before.at >= beat.at or before.handled > beat.handled:
                return beat.rate
            return (beat.handled - before.handled) / (beat.at - before.at).total_seconds()

        rates = {worker: sum(map(rate, each)) for worker, each in beats.items()}
        self._before = {(b.process, b.worker): b for each in beats.values() for b in each}
        return rates
