"""A private PostgreSQL that is ready for capture."""

import contextlib
import os
import pwd
import secrets
import shutil
import signal
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import psycopg

from datastreams.devstack.daemons import HOST, Daemon, remembered, usual_port
from datastreams.devstack.tools import postgres_programs

USER = "datastreams"
INITDB = ("--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")
SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "wal_level": "logical",
    "max_connections": "300",
    "max_replication_slots": "100",
    "max_wal_senders": "50",
    "timezone": "UTC",
}


class Postgres:
    """Keeps its data in `directory`. `start` returns at once; `wait` blocks until it is ready."""

    def __init__(self, directory: Path, settings: Mapping[str, str] = {}) -> None:
        # SIGINT is its fast shutdown, which does not wait for clients to leave.
        self.daemon = Daemon("PostgreSQL", directory, signal.SIGINT)
        self.directory = directory
        self.port = usual_port(directory / "port")
        self.password = remembered(directory / "password", secrets.token_hex)
        self._settings = {**SETTINGS, "port": str(self.port), **settings}

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://{USER}:{self.password}@{HOST}:{self.port}/{database}"

    def start(self) -> None:
        programs = postgres_programs()
        with self._access() as (folder, options):
            if not (self.directory / "data").exists():
                # An interrupted first start must not leave half a cluster under the real name.
                shutil.rmtree(self.directory / "new", ignore_errors=True)
                initdb = [f"{folder}/new", f"--username={USER}", f"--pwfile={folder}/password"]
                self.daemon.prepare([programs / "initdb", *initdb, *INITDB], **options)
                (self.directory / "new").rename(self.directory / "data")
            # After a crash its number may belong to any process. The daemon's lock is the proof.
            (self.directory / "data/postmaster.pid").unlink(missing_ok=True)
            settings = [f"--{name}={value}" for name, value in self._settings.items()]
            self.daemon.start([programs / "postgres", "-D", f"{folder}/data", *settings], **options)

    def wait(self) -> None:
        self.daemon.wait_until(self._answers)

    def stop(self) -> None:
        self.daemon.stop()

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.url(), connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True

    @contextlib.contextmanager
    def _access(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the directory as the server must name it, and options for its process."""
        options: dict[str, Any] = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}}
        if os.geteuid():
            yield str(self.directory.absolute()), options
            return
        # It refuses to run as root. Another user may be barred from the folders above the
        # directory, such as /root, but can still reach it through an open descriptor.
        nobody = pwd.getpwnam("nobody")
        self.directory.chmod(0o700)
        for path in (self.directory, self.directory / "password"):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)
        descriptor = os.open(self.directory, os.O_RDONLY)
        user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        try:
            yield f"/proc/self/fd/{descriptor}", options | user | {"pass_fds": [descriptor]}
        finally:
            os.close(descriptor)
