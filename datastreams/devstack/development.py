"""What `dev` does. Settings are read once, so all that needs the new services is a new process."""

import argparse
import contextlib
import http.client
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path
from typing import NoReturn

from django.conf import settings
from django.urls import NoReverseMatch, reverse

from datastreams.devstack.daemons import HOST, Daemon, StackError, is_free, remembered
from datastreams.devstack.stack import Stack
from datastreams.web.server import project_path

STREAMS = (sys.executable, "-m", "django", "streams")


def develop(options: argparse.Namespace) -> NoReturn:
    """Run until interrupted, or until something that it started ends."""
    directory = options.dir.absolute()
    url = f"http://{HOST}:{options.port}"
    with contextlib.ExitStack() as cleanup:
        stack = Stack(directory, instead=os.environ)
        env_file = directory / "env"
        env_file.unlink(missing_ok=True)
        cleanup.callback(env_file.unlink, missing_ok=True)
        (directory / ".gitignore").write_text("*\n")
        server, traffic = Daemon("Server", directory), Daemon("Traffic", directory)
        if not options.services_only and not is_free(options.port):
            raise StackError(f"Port {options.port} is in use: choose another with --port.")

        print(f"Starting PostgreSQL and Kafka in {directory}", flush=True)
        cleanup.enter_context(stack)
        variables = _choose(directory, url) | stack.environment()
        env = os.environ | variables | {"PYTHONPATH": project_path()}
        prepare = ["--verbosity=0", "prepare", "--wait=0"]
        if subprocess.call(
            [*STREAMS, *prepare, *([] if options.services_only else ["--demo-data"])], env=env
        ):
            raise StackError("The database could not be prepared.")
        _write(env_file, variables)

        if not options.services_only:
            process = {"env": {"OPEN_PATHS": "/"} | env, "stdout": None, "stderr": None}
            only = [f"--only={name}" for name in options.only or ()]
            cleanup.callback(server.stop)
            server.start(
                [*STREAMS, "serve", f"--host={HOST}", f"--port={options.port}", *only], **process
            )
            server.wait_until(lambda: _is_ready(options.port))
            if not options.no_traffic:
                cleanup.callback(traffic.stop)
                traffic.start([*STREAMS, "traffic", f"--url={url}"], **process)
        _announce("" if options.services_only else url, env, env_file)
        while True:
            for daemon in (stack.postgres.daemon, stack.kafka.daemon, server):
                daemon.check()
            time.sleep(1)


def _choose(directory: Path, url: str) -> dict[str, str]:
    """Return the variables that are not about the services. One that is already set wins."""

    def secret(name: str, size: int) -> str:
        return remembered(directory / name, lambda: secrets.token_hex(size))

    chosen = {
        "SECRET_KEY": secret("secret-key", 32),
        "ADMIN_USERNAME": "admin",
        "ADMIN_PASSWORD": secret("admin-password", 8),
        "API_USERNAME": "api",
        "API_PASSWORD": secret("api-password", 16),
        "DATASTREAMS_STATE_DIR": str(directory / "state"),
    }
    for name, template in getattr(settings, "DATASTREAMS_DEV_ENV", {}).items():
        chosen[name] = template.format(url=url, dir=directory)
    return {name: os.environ.get(name) or value for name, value in chosen.items()}


def _write(file: Path, variables: dict[str, str]) -> None:
    """Other processes wait for the file, so it appears whole."""
    draft = file.with_suffix(".new")
    draft.touch(0o600)
    draft.write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    draft.replace(file)


def _is_ready(port: int) -> bool:
    with (
        contextlib.suppress(OSError, http.client.HTTPException),
        contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=2)) as connection,
    ):
        connection.request("GET", "/health/ready")
        return connection.getresponse().status == 200
    return False


def _announce(url: str, env: dict[str, str], env_file: Path) -> None:
    lines = {}
    if url:
        lines["Home"] = f"{url}/"
        with contextlib.suppress(NoReverseMatch):
            lines["Admin"] = url + reverse("admin:index")
            lines["Login"] = f"{env['ADMIN_USERNAME']} / {env['ADMIN_PASSWORD']}"
    lines["Kafka"] = env["KAFKA_BOOTSTRAP_SERVERS"]
    lines["Other shells"] = f"set -a; . {env_file}; set +a"
    lines["PostgreSQL"] = 'psql "$DATABASE_URL", in such a shell'
    table = "".join(f"  {label:<14}{value}\n" for label, value in lines.items())
    print(f"\nDatastreams is ready. Ctrl-C stops it.\n\n{table}", flush=True)
