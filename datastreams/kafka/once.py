"""One client for each process."""

import os
import threading
from collections.abc import Callable


class PerProcess[T]:
    """Unlike `functools.cache` it never makes two, of which one would die under its caller."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self.forget()
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._made: list[T] = []

    def __call__(self) -> T:
        with self._lock:
            made = self._made
            if not made:
                made.append(self._make())
            return made[0]
