import os
import shutil
import subprocess

import pytest

from datastreams.devstack.daemons import free_port
from tests.support.deployment import ROOT, Process
from tests.support.services import SETTINGS
from tests.support.waiting import eventually


@pytest.fixture
def bare_env():
    """The environment of a new user, which names no service and no secret."""
    ours = (*SETTINGS, "API_", "DJANGO_", "PYTHON", "SECRET_KEY", "VIRTUAL_ENV")
    return {
        name: value
        for name, value in os.environ.items()
        if name == "DATASTREAMS_CACHE" or not name.startswith(ours)
    }


@pytest.fixture
def clone(tmp_path):
    """The files of the checkout that git does not ignore."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "clone" / name)
    return tmp_path / "clone"


@pytest.fixture
def spawn(tmp_path):
    """Start a `Process`, which is ended after the test."""
    started = []

    def spawn(command, port=0, **options):
        started.append(Process(command, port, tmp_path / f"{len(started)}.log", **options))
        return started[-1]

    yield spawn
    for process in reversed(started):
        process.kill()
        print(f"--- The log of {process.popen.args} ends with:\n{process.log()[-6000:]}")


@pytest.fixture
def dev(spawn, bare_env, tmp_path):
    """Start `datastreams dev` in the test's folder. The process gets `.env`, from its env file."""

    def dev(program, *args, port=None, **env):
        port = port or free_port()
        command = [program, "dev", "--port", str(port), *args]
        process = spawn(command, port, cwd=tmp_path, env=bare_env | env).wait_until_ready()
        eventually(lambda: "Datastreams is ready" in process.log())
        lines = (tmp_path / ".datastreams/env").read_text().splitlines()
        process.env = dict(line.split("=", 1) for line in lines)
        return process

    return dev
