"""Carries out HTTP exchanges: one at a time, or many at once on one thread."""

import contextlib
import select
import socket
from collections import deque
from collections.abc import Generator

import pycurl

#: Yields each handle that is to be performed, and is sent libcurl's error code for it, or 0.
type Exchange[T] = Generator[pycurl.Curl, int, T]

#: libcurl does not list sockets numbered past 1023, so those are found by looking this often.
_LOOK_SECONDS = 0.02


def complete[T](exchange: Exchange[T]) -> T:
    """Block until the exchange ends."""
    try:
        curl = next(exchange)
        while True:
            try:
                curl.perform()
                code = 0
            except pycurl.error as error:
                code = int(error.args[0])
            curl = exchange.send(code)
    except StopIteration as end:
        result: T = end.value
        return result


class Wire[T]:
    """Any thread may `add` and `ring`. One thread calls `take_added` and `turn` over and over."""

    def __init__(self, connections: int) -> None:
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, connections)
        self.added: deque[tuple[pycurl.Curl, T]] = deque()
        self._owners: dict[pycurl.Curl, T] = {}
        self._bell, self._ear = socket.socketpair()
        self._bell.setblocking(False)

    def add(self, curl: pycurl.Curl, owner: T) -> None:
        """The call starts with the first turn after `take_added`."""
        self.added.append((curl, owner))

    def ring(self) -> None:
        """End the wait of the turn that is under way, or else of the next."""
        with contextlib.suppress(OSError):  # It has been rung enough, or is closed.
            self._bell.send(b"!")

    def take_added(self) -> None:
        while self.added:
            curl, owner = self.added.popleft()
            self._owners[curl] = owner
            self._multi.add_handle(curl)

    def turn(self, patience: float) -> list[tuple[T, int]]:
        """Return the owner and error code of each call that has ended, or wait a while."""
        multi, owners = self._multi, self._owners
        multi.perform()
        _, good, bad = multi.info_read(len(owners) or 1)
        ended = [(curl, 0) for curl in good] + [(curl, code) for curl, code, _ in bad]
        for curl, _ in ended:
            multi.remove_handle(curl)
        if not ended:
            self._wait(patience)
        return [(owners.pop(curl), code) for curl, code in ended]

    def _wait(self, seconds: float) -> None:
        poll, ear = select.poll(), self._ear.fileno()
        reading, writing, _ = self._multi.fdset()
        for number in (ear, *reading):
            poll.register(number, select.POLLIN)
        for number in writing:
            poll.register(number, select.POLLIN | select.POLLOUT)
        if self._owners:
            due = self._multi.timeout() / 1000
            seconds = min(seconds, _LOOK_SECONDS, due if due >= 0 else seconds)
        if (ear, select.POLLIN) in poll.poll(seconds * 1000):
            self._ear.recv(4096)

    def close(self) -> None:
        for each in (self._multi, self._bell, self._ear):
            each.close()
