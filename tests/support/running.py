"""Runs pipelines and sources on threads of the test's own process."""

import contextlib

from datastreams.dsl.pipelines import Pipeline
from datastreams.hosting import stage_workers
from datastreams.runtime.supervisor import Supervisor
from tests.support.waiting import eventually


@contextlib.contextmanager
def running(*things):
    pipelines = [thing for thing in things if isinstance(thing, Pipeline)]
    others = [thing for thing in things if not isinstance(thing, Pipeline)]
    supervisor = Supervisor([*others, *stage_workers(pipelines)])
    supervisor.start()
    try:
        eventually(supervisor.ready)
        yield supervisor
    finally:
        supervisor.stop()
