"""There is no Docker engine here, so the Dockerfile's own commands are run in a folder instead."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
import requests

from datastreams.devstack.daemons import free_port
from datastreams.devstack.tools import java_home
from tests.shipping.three_streams import THREE, Streams
from tests.support.deployment import ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")


def test_the_linter_finds_nothing():
    lint = ["npx", "--yes", "dockerfile-utils@0.16.3", "lint", ROOT / "Dockerfile"]
    assert subprocess.check_output(lint, text=True) == ""


@pytest.fixture
def root():
    """Stands for the image's file system. Any user can reach it, unlike pytest's folders."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        root.chmod(0o755)
        (root / "tmp").mkdir()
        (root / "tmp").chmod(0o1777)
        yield root
        subprocess.run(["chmod", "-R", "u+w", root], check=True)


def build(root, context, env):
    """Carry out the instructions, and return what the last stage says of its process."""
    text = re.sub(r"(?<=[ =])/(opt|src|tmp)\b", rf"{root}/\1", DOCKERFILE)
    # What the base images provide.
    (root / "bin").mkdir()
    (root / "bin/python").symlink_to(Path(sys.executable).resolve())
    env = env | {"PATH": f"{root}/bin:{java_home()}/bin:{env['PATH']}", "PIP_QUIET": "1"}
    config, folder = {}, root
    for instruction, rest in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
        words = shlex.split(rest)
        if instruction == "FROM":
            config = {}
        elif instruction == "WORKDIR":
            (folder := Path(rest)).mkdir()
        elif instruction == "RUN":
            subprocess.run(rest, shell=True, cwd=folder, env=env, check=True)
        elif instruction == "COPY" and words[0].startswith("--from"):
            assert words[1] == words[2]
            assert Path(words[1]).exists()
        elif instruction == "COPY":
            for name in words[:-1]:
                assert f"!{name}\n" in (context / ".dockerignore").read_text()
            sources = [context / name for name in words[:-1]]
            subprocess.run(["cp", "-r", *sources, words[-1]], cwd=folder, check=True)
        else:
            config[instruction] = rest
    shutil.rmtree(folder)
    return config


def test_its_commands_install_and_serve_as_a_user_who_cannot_write(
    root, clone, bare_env, spawn, deploy
):
    config = build(root, clone, bare_env)
    subprocess.run(["chmod", "-R", "a-w", root / "opt"], check=True)
    user, group = map(int, config["USER"].split(":"))
    assert user != 0
    who = {} if os.geteuid() else {"user": user, "group": group, "extra_groups": []}

    port = free_port()
    deployment = deploy(
        REST_ENDPOINT_URL=f"http://127.0.0.1:{port}", FLIGHTS_DIR=root / "tmp/flights"
    )
    env = {name: value for name, value in deployment.env.items() if name not in bare_env}
    del env["DATASTREAMS_STATE_DIR"]
    env |= dict(pair.replace(":$PATH", "").split("=") for pair in shlex.split(config["ENV"]))
    command = json.loads(config["ENTRYPOINT"]) + json.loads(config["CMD"])
    command += ["--host=127.0.0.1", f"--port={port}", f"--only={THREE}"]
    process = spawn(command, port, env=env, cwd="/", **who).wait_until_ready()

    (worker,) = psutil.Process(process.pid).children()
    assert worker.uids().effective != 0
    mapped = [region.path for region in worker.memory_maps()]
    assert f"{root}/opt/java-runtime/lib/server/libjvm.so" in mapped
    assert not (root / "opt/java-runtime/bin/javac").exists()
    Streams(env).assert_all_flow(process.url)
    assert requests.get(f"{process.url}/static/admin/css/base.css", timeout=60).ok
    assert process.stop() == 0
