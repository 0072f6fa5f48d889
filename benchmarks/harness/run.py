"""One run of one side, with a database, topics and a folder of its own."""

import contextlib
import io
import json
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from confluent_kafka import Message

from benchmarks.harness import kafka
from benchmarks.harness.measuring import Process, check
from benchmarks.harness.receiver import Receiver
from datastreams.devstack.daemons import HOST, free_port
from tests.support.deployment import DATASTREAMS, ROOT, Deployment

CALL = """
import django, json, pkgutil, sys
django.setup()
result = pkgutil.resolve_name(sys.argv[1])(*json.loads(sys.argv[2]))
with open(sys.argv[3], "w") as file:
    json.dump(result, file)
"""


class Run(Deployment):
    """`size` is how many records to use. Topics are named without `prefix`."""

    def __init__(self, directory: Path, size: int) -> None:
        super().__init__(directory, "sourcesink.settings", {})
        self.size = size
        #: Empty, for the side's own files.
        self.dir: Path = self.directory / "files"
        self.dir.mkdir()
        self._receivers: list[Receiver] = []

    def load(self, topic: str, records: kafka.Records, partitions: int = kafka.PARTITIONS) -> None:
        """Add the records to the topic, which is created if it is missing."""
        kafka.create(self.prefix + topic, partitions)
        kafka.send(kafka.producer(), self.prefix + topic, records)

    def read(self, topic: str) -> list[Message]:
        return list(kafka.read(self.prefix + topic))

    def receiver(self, delay: float = 0, pattern: bytes = rb"(\d+)") -> Receiver:
        self._receivers.append(Receiver(delay, pattern))
        return self._receivers[-1]

    def spawn(
        self, argv: Sequence[object], *, cwd: Path = ROOT, pipelines: str = "", **env: object
    ) -> Process:
        """Start any program. `{port}` in an argument or variable becomes the port of `.url`."""
        if pipelines:
            env["DJANGO_SETTINGS_MODULE"] = "benchmarks.pipelines.settings"
            env["BENCHMARK_PIPELINES"] = pipelines
        port = free_port()
        process = Process(
            [str(argument).replace("{port}", str(port)) for argument in argv],
            port,
            self.directory / f"{len(self.processes)}.log",
            env=self.env | {name: str(v).replace("{port}", str(port)) for name, v in env.items()},
            cwd=cwd,
        )
        self.processes.append(process)
        return process

    def start(self, command: str, *args: str, wait: bool = True, **options: Any) -> Process:
        """Start `serve` or `run`. Options are those of `spawn`."""
        argv = [DATASTREAMS, command, "--host", HOST, "--port", "{port}", *args]
        process = self.spawn(argv, **options)
        if wait:
            process.wait_until_ready()
        return process

    def call(self, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
        """Call a module's function in a new process with Django set up. Passes JSON both ways."""
        name = f"{function.__module__}:{function.__name__}"
        result = self.directory / f"{len(self.processes)}.json"
        process = self.spawn(
            [sys.executable, "-c", CALL, name, json.dumps(args), result], **options
        )
        check(process.popen.wait() == 0, f"{name} failed.")
        return json.loads(result.read_text())

    def finish(self) -> str:
        """Remove all that the run made, and return the ends of its logs."""
        with contextlib.redirect_stdout(io.StringIO()) as logs:
            self.close()
        for receiver in self._receivers:
            receiver.close()
        kafka.delete(self.prefix)
        shutil.rmtree(self.directory)
        return logs.getvalue()
