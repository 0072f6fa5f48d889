"""Gunicorn's settings: one worker, whose threads serve requests beside the pipelines.

Gunicorn reads this file by its path, so that its master process stays small and free of Django.
"""

import gc
import signal
import sys
from types import FrameType

from gunicorn.arbiter import Arbiter
from gunicorn.workers.gthread import ThreadWorker

workers = 1
threads = 64
graceful_timeout = 9
timeout = 120
# Longer than a load balancer keeps an idle connection, so that it is never closed under a request.
keepalive = 75
loglevel = "warning"
control_socket_disable = True


class Worker(ThreadWorker):  # type: ignore[misc]
    supervisor = None

    def load_wsgi(self) -> None:
        # Nearly all that imports make lives for ever: looking for garbage in it is time wasted.
        gc.disable()
        from django.core.exceptions import ImproperlyConfigured
        from django.core.management import CommandError

        from datastreams.registry import NotDeclared

        try:
            self.wsgi, self.supervisor = self.app.wsgi()()
        except (CommandError, ImproperlyConfigured, NotDeclared, SystemExit) as error:
            # After any other status, the master would start new workers for ever.
            print(error, file=sys.stderr)
            sys.exit(Arbiter.WORKER_BOOT_ERROR)
        gc.freeze()
        gc.set_threshold(50_000)  # a batch holds many objects, and frees them without any help
        gc.enable()

    def run(self) -> None:
        assert self.supervisor
        self.supervisor.start()
        try:
            super().run()
        finally:
            # The master kills a worker that is late, but it may have been killed itself.
            signal.alarm(graceful_timeout + 1)
            self.supervisor.stop()

    def handle_exit(self, number: int, frame: FrameType | None) -> None:
        # The pipelines wind down while the last requests finish, as both share the one timeout.
        if self.supervisor:
            self.supervisor.request_stop()
        super().handle_exit(number, frame)

    handle_quit = handle_exit  # Ctrl-C finishes work too


worker_class = Worker
