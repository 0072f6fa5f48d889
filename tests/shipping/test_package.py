"""The package, installed outside the checkout."""

import os
import re
import subprocess
import sys
import zipfile

import pytest

from datastreams.devstack.daemons import free_port
from tests.shipping.three_streams import THREE, Streams
from tests.support.deployment import ROOT
from tests.support.waiting import eventually


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture
def venv(tmp_path, bare_env):
    """An empty virtual environment, in which installs take the locked versions."""
    run("uv", "venv", "--python", sys.executable, tmp_path / "venv")
    bare_env.update(
        VIRTUAL_ENV=str(tmp_path / "venv"),
        PATH=f"{tmp_path}/venv/bin:{bare_env['PATH']}",
        UV_NO_CONFIG="1",
        UV_CONSTRAINT=str(ROOT / "requirements.txt"),
    )
    return tmp_path / "venv"


def test_the_wheel_is_whole_and_runs_the_three_streams(clone, venv, dev, bare_env, tmp_path):
    run("uv", "build", "--wheel", "--out-dir", tmp_path, clone)
    (wheel,) = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if not name.endswith("/")}
    assert {name for name in packed if ".dist-info/" not in name} == {
        str(file.relative_to(clone))
        for package in ("datastreams", "sourcesink")
        for file in (clone / package).rglob("*")
        if file.is_file()
    }
    assert "datastreams/py.typed" in packed

    run("uv", "pip", "install", wheel, env=bare_env)
    program = venv / "bin/datastreams"
    refused = subprocess.run([program, "dev"], cwd=tmp_path, env=bare_env, capture_output=True)
    assert refused.returncode == 1
    assert re.fullmatch(rb"[^\n]*pip install 'django-datastreams\[\w+\]'\.\n", refused.stderr)

    run("uv", "pip", "install", f"{wheel}[all]", env=bare_env)
    process = dev(program, "--no-traffic", "--only", THREE)
    Streams(process.env).assert_all_flow(process.url)
    assert process.stop() == 0


def test_an_install_from_git_runs_them_on_the_services_named(clone, venv, dev, bare_env, deploy):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=all"]):
        run("git", *author, *step, cwd=clone)
    run("uv", "pip", "install", f"django-datastreams[all] @ git+{clone.as_uri()}", env=bare_env)

    names = ("DATABASE_URL", "KAFKA_BOOTSTRAP_SERVERS", "DATASTREAMS_PREFIX")
    given = {name: value for name, value in deploy().env.items() if name in names}
    process = dev(venv / "bin/datastreams", "--no-traffic", "--only", THREE, **given)
    assert process.env["DATABASE_URL"] == given["DATABASE_URL"]
    assert not list(clone.parent.glob(".datastreams/*/data"))
    Streams(process.env | given).assert_all_flow(process.url)
    assert process.stop() == 0


def test_the_tutorial_works_as_written(clone, venv, spawn, bare_env, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    site, probes = free_port(), free_port()
    text = (ROOT / "docs/tutorial.md").read_text()
    text = text.replace(":8000", f":{site}").replace("port 8001", f"port {probes}")
    text = text.replace("\npip install", "\nuv pip install")
    blocks = iter(re.findall(r"```sh\n(.*?)\n```", text, re.DOTALL))
    options = {"cwd": project, "env": bare_env | {"CLONE": str(clone)}}

    def type_in():
        return run("bash", "-e", "-c", next(blocks), **options)

    def leave_running(port=0, more=""):
        *before, last = next(blocks).splitlines()
        return spawn(["bash", "-c", "\n".join([*before, f"exec {last} {more}"])], port, **options)

    type_in()
    for name, code in re.findall(r"`([\w/]+\.py)`:\n\n```python\n(.*?)```", text, re.DOTALL):
        with (project / name).open("a") as file:
            file.write(code)

    everything = leave_running(site, f"--port {site}").wait_until_ready()
    assert type_in() == "Thank you.\n" * 2
    eventually((project / "letters/Ada").exists)
    assert (project / "letters/Ada").read_text() == "To: ada@example.com\n\nWelcome, Ada!\n"
    listing = next(blocks)
    eventually(lambda: "has no @" in run("bash", "-e", "-c", listing, **options))
    assert run("curl", "-fsS", f"{everything.url}/static/admin/css/base.css")
    assert everything.stop() == 0

    services = leave_running()
    eventually((project / ".datastreams/env").exists, timeout=150)
    server = leave_running()
    eventually(lambda: server.log().count("Booting worker") == 2)
    # With no capture there is nothing in this environment that could start Java.
    assert "jpype" not in run("uv", "pip", "list", **options).lower()
    leave_running(probes).wait_until_ready()
    assert type_in() == "Thank you.\n"
    eventually((project / "letters/Cy").exists)
    assert next(blocks, None) is None
    assert sorted(os.listdir(project / "letters")) == ["Ada", "Cy"]  # noqa: PTH208
    assert services.stop() == 0
