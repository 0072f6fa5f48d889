import threading

from datastreams.workers import Worker


class Sampler(Worker):
    def __init__(self) -> None:
        super().__init__("sampler")

    def run(self, stop: threading.Event) -> None:
        self.ready.set()
        stop.wait()
