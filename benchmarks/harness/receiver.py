"""An HTTP endpoint that costs far less than any sender, so that it is never what is measured."""

import collections
import ctypes
import multiprocessing
import re
import selectors
import socket
import time
from array import array
from multiprocessing.connection import Connection
from typing import cast

REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
HEAD = re.compile(rb"\r\n[Cc]ontent-[Ll]ength: *(\d+)(?:\r\n[^\r]+)*\r\n\r\n")
SAMPLE_EVERY = 1000


class Receiver:
    """Answers 200 after `delay` seconds, in a process of its own.

    Of each body it keeps the number that `pattern` captures (-1 if none), and some bodies whole.
    """

    def __init__(self, delay: float, pattern: bytes) -> None:
        context = multiprocessing.get_context("spawn")
        self._count = context.RawValue(ctypes.c_long)
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(theirs, self._count, delay, pattern), daemon=True
        )
        self._process.start()
        self.url = f"http://127.0.0.1:{self._pipe.recv()}"

    def count(self) -> int:
        return self._count.value

    def arrivals(self) -> list[tuple[int, float]]:
        """Return each request's number and `time.time()`, in order of arrival."""
        self._pipe.send("arrivals")
        return list(zip(*self._pipe.recv(), strict=True))

    def samples(self) -> list[bytes]:
        self._pipe.send("samples")
        return cast("list[bytes]", self._pipe.recv())

    def cpu(self) -> float:
        """Return the µs of CPU that it has used per request."""
        self._pipe.send("cpu")
        return float(self._pipe.recv()) / self.count() * 1e6

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(pipe: Connection, count: ctypes.c_long, delay: float, pattern: bytes) -> None:
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    selector = selectors.DefaultSelector()
    selector.register(listener, selectors.EVENT_READ)
    selector.register(pipe, selectors.EVENT_READ)
    pipe.send(listener.getsockname()[1])
    find_number = re.compile(pattern).search
    numbers, times, samples = array("q"), array("d"), list[bytes]()
    due = collections.deque[tuple[float, socket.socket]]()
    cpu = time.process_time()

    def read(client: socket.socket, partial: bytearray) -> None:
        if not (data := client.recv(256 * 1024)):
            raise ConnectionError
        partial += data
        head = HEAD.search(partial)
        if head and len(partial) >= head.end() + int(head[1]):
            number, now = find_number(partial, head.end()), time.time()
            if len(numbers) % SAMPLE_EVERY == 0:
                samples.append(bytes(partial[head.end() :]))
            numbers.append(int(number[1]) if number else -1)
            times.append(now)
            count.value += 1
            partial.clear()
            due.append((now + delay, client))

    while True:
        for key, _ in selector.select(due[0][0] - time.time() if due else None):
            if key.fileobj is listener:
                selector.register(listener.accept()[0], selectors.EVENT_READ, bytearray())
            elif key.fileobj is pipe:
                used = time.process_time() - cpu
                answers = {"arrivals": (numbers, times), "samples": samples, "cpu": used}
                pipe.send(answers[pipe.recv()])
            else:
                client = cast("socket.socket", key.fileobj)
                try:
                    read(client, key.data)
                except ConnectionError:
                    selector.unregister(client)
                    client.close()
            # Inside the loop too, so that a sender goes on while other requests are read.
            _answer(due)
        _answer(due)


def _answer(due: collections.deque[tuple[float, socket.socket]]) -> None:
    while due and due[0][0] <= time.time():
        try:
            due.popleft()[1].send(REPLY)
        except OSError:
            continue  # the sender has gone
