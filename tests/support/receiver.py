"""An HTTP endpoint on loopback that records every request and answers as a test tells it to."""

import contextlib
import json
import socket
import sys
import threading
import time
from dataclasses import dataclass, field
from decimal import Decimal
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.waiting import eventually


@dataclass(eq=False)
class Request:
    method: str
    #: As it came, with its query and escapes.
    path: str
    headers: Message
    body: bytes
    #: The caller's port, which tells connections apart.
    port: int
    at: float = field(default_factory=time.monotonic)
    #: None until it is answered.
    status: int | None = None

    @property
    def json(self):
        return json.loads(self.body, parse_float=Decimal)


@dataclass
class Reply:
    status: int = 200
    #: Bytes, or a value to send as JSON.
    body: object = b""
    headers: dict = field(default_factory=dict)


#: An answer that closes the connection without a word.
HANG_UP = Reply(0)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        receiver = self.server.receiver
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        if len(body) < size:  # The caller was killed halfway.
            self.close_connection = True
            return
        request = Request(self.command, self.path, self.headers, body, self.client_address[1])
        receiver.requests.append(request)
        reply = receiver.respond(request) or 200
        reply = Reply(reply) if isinstance(reply, int) else reply
        request.status = reply.status
        if reply is HANG_UP:
            self.close_connection = True
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        length = {} if "Transfer-Encoding" in reply.headers else {"Content-Length": len(body)}
        for name, value in (length | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, receiver):
        super().__init__(("127.0.0.1", receiver.port), _Handler)
        self.receiver = receiver
        self.connections = set()
        if receiver.tls:
            self.socket = receiver.tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # Callers may go away at any time.
            super().handle_error(request, client_address)


class Receiver:
    """Use it in a `with`. `tls` is a server's `ssl.SSLContext`.

    `respond(request)` returns None for 200, a status, a `Reply` or `HANG_UP`. It runs in the
    connection's own thread, so it may sleep or wait, and it may be replaced at any time.
    """

    def __init__(self, respond=lambda request: None, *, tls=None):
        self.respond = respond
        self.tls = tls
        self.port = 0
        #: Every request in order of arrival, whatever its answer.
        self.requests = []
        self._server = None

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    @property
    def delivered(self):
        """The requests that were answered with 2xx."""
        return [request for request in self.requests if 200 <= (request.status or 0) < 300]

    def wait_for(self, count, timeout=60):
        """Return `delivered` once it has at least `count` requests."""

        def enough():
            assert len(self.delivered) >= count, f"{len(self.delivered)} of {count} delivered"
            return self.delivered

        return eventually(enough, timeout=timeout)

    def start(self):
        """Listen, on the same port as before."""
        self._server = _Server(self)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def stop(self):
        """Close every connection and refuse new ones, as a server that is down does."""
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.server_close()
            for connection in list(server.connections):
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
