"""Child processes that never outlive their parent, and the ports that they listen on."""

import contextlib
import fcntl
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

from django.core.exceptions import ImproperlyConfigured

HOST = "127.0.0.1"
START_SECONDS = 120


class StackError(ImproperlyConfigured):
    """A local service cannot be fetched or started."""


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def free_port() -> int:
    """Stay below the ephemeral range, so that no outgoing connection takes the port meanwhile."""
    while not is_free(port := random.SystemRandom().randrange(15_000, 32_000)):
        pass
    return port


def remembered(file: Path, make: Callable[[], object]) -> str:
    """Return the file's text, writing it first if there is none."""
    if not file.exists() or not file.stat().st_size:
        file.touch(0o600)
        file.write_text(str(make()))
    return file.read_text()


def usual_port(file: Path) -> int:
    """Return the port of the last start if it is still free, so that clients can reconnect."""
    if not is_free(int(remembered(file, free_port))):
        file.unlink()
    return int(remembered(file, free_port))


def try_lock(file: IO[Any]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Daemon:
    """One server. It has a session of its own, so Ctrl-C leaves the order of stopping to us."""

    def __init__(self, name: str, directory: Path, stop_signal: int = signal.SIGTERM) -> None:
        self.name = name
        self.log = directory / f"{name.lower()}.log"
        self._pid_file = directory / f"{name.lower()}.pid"
        self._stop_signal = stop_signal
        self._process: subprocess.Popen[bytes] | None = None
        directory.mkdir(parents=True, exist_ok=True)
        self._end_leftover()

    def _end_leftover(self) -> None:
        # The server inherits a lock on its pid file, which proves that the number is still its.
        with self._pid_file.open("a+") as file:
            if not try_lock(file):
                with contextlib.suppress(ProcessLookupError, ValueError):
                    os.killpg(int(self._pid_file.read_text()), signal.SIGKILL)
                fcntl.flock(file, fcntl.LOCK_EX)

    def prepare(self, command: Sequence[str | Path], **options: Any) -> None:
        """Run a command that must succeed before the server can start."""
        with self.log.open("w") as log:
            if subprocess.call(command, stdout=log, stderr=log, **options):
                raise self._failure("could not be set up")

    def start(self, command: Sequence[str | Path], **options: Any) -> None:
        with self._pid_file.open("w") as file, self.log.open("w") as log:
            fcntl.flock(file, fcntl.LOCK_EX)
            options["pass_fds"] = (*options.get("pass_fds", ()), file.fileno())
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options}
            self._process = subprocess.Popen(command, start_new_session=True, **options)
            file.write(str(self._process.pid))
        # The pipe closes however this process ends, even by kill -9.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; kill -{self._stop_signal:d} {self._process.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def check(self) -> None:
        """Raise `StackError` if the server has ended by itself."""
        if self._process and self._process.poll() is not None:
            raise self._failure(f"ended with status {self._process.returncode}")

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {START_SECONDS} s")
            time.sleep(0.1)

    def stop(self, patience: float = 15) -> None:
        """Ask the server to stop, and kill it after `patience` seconds. Safe to call twice."""
        if not (process := self._process):
            return
        process.send_signal(self._stop_signal)
        try:
            process.wait(patience)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        self._guard.kill()
        self._guard.communicate()
        self._process = None

    def _failure(self, what: str) -> StackError:
        tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-15:])
        return StackError(f"{self.name} {what}." + (tail and f" {self.log} ends with:\n{tail}"))
