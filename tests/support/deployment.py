"""The product as it is deployed: real processes, on a database and topics of their own."""

import contextlib
import hashlib
import os
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psycopg
import requests

from datastreams.devstack.daemons import HOST, free_port
from tests.support.services import AUTH, connect, database_url
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
DATASTREAMS = Path(sys.executable).with_name("datastreams")


class Process:
    """A server that listens on `port`, with its children."""

    def __init__(self, command, port, log, **options):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self._log = log
        with log.open("w") as file:
            self.popen = subprocess.Popen(
                command, stdout=file, stderr=file, process_group=0, **options
            )
        self.pid = self.popen.pid

    def log(self):
        return self._log.read_text(errors="replace")

    def is_ready(self):
        if self.popen.poll() is not None:
            raise RuntimeError(f"It ended with status {self.popen.returncode}:\n{self.log()}")
        try:
            return requests.get(f"{self.url}/health/ready", timeout=10).ok
        except requests.RequestException:
            return False

    def wait_until_ready(self):
        eventually(self.is_ready, timeout=150)
        return self

    def signal(self, number):
        """Signal gunicorn's master and its worker alike."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def kill(self):
        if self.popen.returncode is None:
            self.signal(signal.SIGKILL)
            self.popen.wait()

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.popen.terminate()
        return self.popen.wait(60)


class Deployment:
    """`env` may be changed at any time; it applies to what is started afterwards."""

    auth = AUTH

    def __init__(self, directory, settings, env):
        self.database = f"deploy_{uuid.uuid4().hex[:12]}"
        self.prefix = f"{self.database}."
        self.directory = directory / self.database
        self.directory.mkdir()
        self.processes = []
        self.env = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": settings,
            "DATABASE_URL": database_url(self.database),
            "DATASTREAMS_PREFIX": self.prefix,
            "DATASTREAMS_STATE_DIR": str(self.directory / "state"),
            **{name: str(value) for name, value in env.items()},
        }
        template = "template_" + hashlib.sha256(settings.encode()).hexdigest()[:12]
        with connect() as server:
            server.execute("SELECT pg_advisory_lock(hashtext(%s))", [template])
            if not server.execute("SELECT FROM pg_database WHERE datname=%s", [template]).rowcount:
                server.execute(f"CREATE DATABASE {self.database}")
                only_here = {"DATABASE_URL": database_url(self.database), "RETAIL_DATABASE_URL": ""}
                migrated = self.manage("migrate", "--run-syncdb", "--skip-checks", env=only_here)
                assert migrated.returncode == 0, migrated.stderr
                server.execute(f"ALTER DATABASE {self.database} RENAME TO {template}")
            server.execute(f"CREATE DATABASE {self.database} TEMPLATE {template}")

    def start(self, command, *args, port=None, wait=True):
        """Run `serve` or `run`. Choose the `port` if the environment must name it."""
        port = port or free_port()
        address = [f"--host={HOST}", f"--port={port}"]
        process = Process(
            [DATASTREAMS, command, *address, *args],
            port,
            self.directory / f"{len(self.processes)}.log",
            env=self.env,
            cwd=ROOT,
        )
        self.processes.append(process)
        return process.wait_until_ready() if wait else process

    def manage(self, *args, env=None, input=""):
        """Run `manage.py ARGS` to its end."""
        return subprocess.run(
            [sys.executable, "manage.py", *map(str, args)],
            env=self.env | (env or {}),
            cwd=ROOT,
            input=input,
            capture_output=True,
            text=True,
            timeout=150,
        )

    def command(self, *args, **options):
        """Run `datastreams ARGS` to its end."""
        return self.manage("streams", *args, **options)

    def connect(self, **options):
        """Return a psycopg connection, in autocommit unless told otherwise."""
        return connect(self.database, **options)

    def sql(self, query, params=None):
        with self.connect() as connection:
            cursor = connection.execute(query, params)
            return cursor.fetchall() if cursor.description else []

    def close(self):
        for process in self.processes:
            process.kill()
            print(f"--- The log of process {process.pid} ends with:\n{process.log()[-6000:]}")
        with connect() as server:
            for _ in range(100):
                # A killed capture's slot stays active until its sender notices.
                with contextlib.suppress(psycopg.errors.ObjectInUse):
                    server.execute(f"DROP DATABASE {self.database} WITH (FORCE)")
                    return
                time.sleep(0.1)
