import threading

from datastreams.workers import Worker


class Relay(Worker):
    def __init__(self) -> None:
        super().__init__("outbox")

    def run(self, stop: threading.Event) -> None:
        self.ready.set()
        stop.wait()
