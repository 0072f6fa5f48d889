"""Both services together, in one folder."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from datastreams.devstack.daemons import StackError, try_lock
from datastreams.devstack.kafka import LIGHT, Kafka
from datastreams.devstack.postgres import Postgres
from datastreams.devstack.tools import java_home


class Stack:
    """`with Stack(folder) as stack:` runs both services; `stack.environment()` names them.

    The data stays in the folder, which only one process can use at a time. A service is left
    out if the environment `instead` names another in its place.
    """

    def __init__(
        self,
        directory: Path,
        *,
        postgres: Mapping[str, str] = {},
        kafka: Mapping[str, str] = {},
        java_options: Sequence[str] = LIGHT,
        instead: Mapping[str, str] = {},
    ) -> None:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = (directory / "lock").open("w")
        if not try_lock(self._lock):
            self._lock.close()
            raise StackError(f"Another process is using {directory}: stop it, or choose a --dir.")
        self.postgres = Postgres(directory / "postgres", postgres)
        self.kafka = Kafka(directory / "kafka", kafka, java_options)
        self._addresses = {}
        self._wanted = []
        offered: dict[str, tuple[Kafka | Postgres, str]] = {
            "KAFKA_BOOTSTRAP_SERVERS": (self.kafka, self.kafka.address),
            "DATABASE_URL": (self.postgres, self.postgres.url()),
        }
        for name, (service, address) in offered.items():
            self._addresses[name] = instead.get(name) or address
            if self._addresses[name] == address:
                self._wanted.append(service)

    def environment(self) -> dict[str, str]:
        return self._addresses | {"JAVA_HOME": str(java_home())}

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as undo:
            undo.push(self)
            for service in self._wanted:
                service.start()
            for service in self._wanted:
                service.wait()
            undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.kafka.stop()
        self.postgres.stop()
        self._lock.close()
