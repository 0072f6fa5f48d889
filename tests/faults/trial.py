"""One trial: load, faults and an operator all at once, then quiet, then the verdict."""

import contextlib
import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from django.db import Error as DatabaseError
from django.db import connection

from datastreams.console import letters
from datastreams.console.audit import Operator
from datastreams.console.jobs import Job
from datastreams.errors import Reject
from datastreams.models import Heartbeat, Parked
from tests.faults import gauges
from tests.faults.calls import Countries, Orders
from tests.faults.faults import KINDS
from tests.faults.tables import OrderTotals, Wallets
from tests.faults.topics import Flights, Purchases
from tests.support.waiting import eventually

WORKLOADS = {
    each.__name__.lower(): each
    for each in (Orders, Countries, Purchases, Flights, OrderTotals, Wallets)
}


def say(text):
    print(time.strftime("%H:%M:%S"), text, flush=True)


class Trial:
    def __init__(self, world, workloads):
        self.world, self.workloads = world, workloads
        self.treated = Counter()
        #: By workload, the seconds from the end of the last fault until its output was complete.
        self.caught_up = {}
        self._found = []

    def run(self, faults, soak, patience, enough):
        """Return the violations.

        The load lasts until the last fault ends, or for `soak` seconds. The wait for its output
        ends after `patience` seconds, or once `enough(violations)`.
        """
        quiet, over = threading.Event(), threading.Event()
        eventually(self._shared_out, timeout=patience + 60)
        connection.close()  # it would not outlive the faults
        with ThreadPoolExecutor(64) as pool:
            operator = pool.submit(self._operate, over)
            loads = [pool.submit(each.keep_sending, quiet) for each in self.workloads]
            watch = soak and pool.submit(gauges.watch, self.world, quiet)
            try:
                self._strike_all(pool, faults)
                time.sleep(soak)
                quiet.set()
                mended = time.monotonic()
                for load in loads:
                    load.result()
                missing = self._settle(mended, patience, enough)
            finally:
                quiet.set()
                over.set()
            operator.result()
        for name, samples in watch.result().items() if watch else ():
            say("{}: from {:.1f} to {:.1f}".format(name, *gauges.growth(samples)))
            if not gauges.is_flat(samples):
                self._found.append(f"P7: it is not flat ({name})")
        return self._violations() + missing

    def _shared_out(self):
        """Whether both replicas are at work, so that the first fault has something to hit."""
        stages = Heartbeat.objects.exclude(pipeline="")
        captures = Heartbeat.objects.filter(worker="capture/default", state="starting")
        return not (stages.exclude(state="running").exists() or captures.exists())

    def _violations(self):
        return self._found + [each for load in self.workloads for each in load.violations()]

    def _strike_all(self, pool, faults):
        start, turns, struck = time.monotonic(), defaultdict(threading.Lock), []

        def strike(fault):
            kind = KINDS[fault.kind]
            with turns[kind.target]:
                say(f"{fault.kind} for {fault.seconds} s")
                with kind.strike(self.world, random.Random(fault.seed)):
                    time.sleep(fault.seconds)
                say(f"  {fault.kind} is over")

        for fault in faults:
            time.sleep(max(0, start + fault.at - time.monotonic()))
            struck.append(pool.submit(strike, fault))
        for each in struck:
            each.result()

    def _settle(self, mended, patience, enough):
        """Wait until all is complete twice running, since a repeat may come after the end."""
        complete = 0
        while complete < 2:
            time.sleep(1)
            if enough and enough(self._violations()):
                return []
            missing = []
            for workload in self.workloads:
                name = type(workload).__name__
                if lacking := list(workload.missing()):
                    self.caught_up.pop(name, None)
                else:
                    self.caught_up.setdefault(name, round(time.monotonic() - mended))
                missing += lacking
            missing += [f"P4: {row} is still {row.state}" for row in Parked.objects.all()[:20]]
            missing += [
                f"P4: {replica.name} has ended by itself"
                for replica in self.world.replicas
                if replica.popen.poll() is not None
            ]
            complete = 0 if missing else complete + 1
            if missing and time.monotonic() > mended + patience:
                self._show_workers()
                break
        return missing

    def _show_workers(self):
        newest = Heartbeat.objects.latest("at").at
        for beat in Heartbeat.objects.exclude(state__in=["running", "standby"]):
            if (newest - beat.at).total_seconds() < Heartbeat.STALE:
                say(f"{beat} is {beat.state}: {beat.reason}")

    def _operate(self, over):
        """Edit, replay and discard dead letters as they appear, through the console's own code."""
        owners = {name: each for each in self.workloads for name in each.pipelines}
        while not over.wait(1):
            with contextlib.suppress(DatabaseError, Reject):
                for letter in Parked.objects.filter(state="dead"):
                    self._treat(letter, owners[letter.pipeline].treat(letter))
            connection.close()

    def _treat(self, letter, remedy):
        by = Operator.at_terminal()
        if remedy is None:
            remedy = "replay"
            self._found.append(
                f"P4: {letter} is no poison, but died in {letter.pipeline} "
                f"at {letter.failed_at:%T}, after {letter.attempts} attempts: {letter.error}"
            )
        elif remedy not in ("replay", "discard"):
            letters.edit(letter, remedy, by)
            remedy = "replay"
        job = Job.plan(remedy, letters.Selection(ids=[letter.id]))
        job.begin(by)
        job.advance()
        self.treated[remedy] += job.done
