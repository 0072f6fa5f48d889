import contextlib
import socket
import threading

from datastreams.devstack.daemons import HOST, free_port


class Proxy:
    """Forwards TCP from `.port`. While it is cut, connections are refused."""

    def __init__(self, host, port):
        self.port = free_port()
        self._target = (host, port)
        self._lock = threading.Lock()
        self._sockets = set()
        self.restore()

    def restore(self):
        listener = socket.create_server((HOST, self.port), backlog=256)
        self._sockets.add(listener)
        self._acceptor = threading.Thread(target=self._accept, args=[listener], daemon=True)
        self._acceptor.start()

    def cut(self):
        with self._lock:
            sockets, self._sockets = self._sockets, set()
        self._end(*sockets)
        self._acceptor.join()

    close = cut

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cut()

    def _accept(self, listener):
        while True:
            try:
                client, _ = listener.accept()
            except OSError:
                return
            server = socket.socket()
            with self._lock:
                if listener not in self._sockets or server.connect_ex(self._target):
                    self._end(client, server)
                    continue
                self._sockets |= {client, server}
            for ends in ((client, server), (server, client)):
                threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, target):
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                target.sendall(data)
        self._end(source, target)

    @staticmethod
    def _end(*sockets):
        for each in sockets:
            with each, contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
