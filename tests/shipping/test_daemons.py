import socket
import sys

import psutil
import pytest

from datastreams.devstack import tools
from datastreams.devstack.daemons import HOST, Daemon, StackError, usual_port
from tests.support.waiting import eventually

PARENT = """
import pathlib, sys, time
from datastreams.devstack.daemons import Daemon
daemon = Daemon("Sleeper", pathlib.Path(sys.argv[1]))
daemon.start(["sleep", "600"])
print("started", flush=True)
time.sleep(600)
"""


def test_a_daemon_ends_when_its_parent_is_killed(spawn, tmp_path):
    parent = spawn([sys.executable, "-c", PARENT, tmp_path])
    eventually(lambda: "started" in parent.log())
    sleeper = psutil.Process(int((tmp_path / "sleeper.pid").read_text()))
    parent.kill()
    eventually(lambda: not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE)


def test_a_stale_pid_file_kills_nothing(spawn, tmp_path):
    stranger = spawn(["sleep", "600"])
    (tmp_path / "sleeper.pid").write_text(str(stranger.pid))
    daemon = Daemon("Sleeper", tmp_path)
    daemon.start(["sleep", "600"])
    daemon.stop()
    assert stranger.popen.poll() is None


def test_a_daemon_that_fails_is_quoted(tmp_path):
    daemon = Daemon("Broker", tmp_path)
    daemon.start(["sh", "-c", "echo the disk is full; exit 7"])
    with pytest.raises(StackError, match=r"(?s)Broker ended with status 7.*the disk is full"):
        daemon.wait_until(lambda: False)
    daemon.stop()


def test_a_port_is_kept_until_another_program_takes_it(tmp_path):
    port = usual_port(tmp_path / "port")
    assert usual_port(tmp_path / "port") == port
    with socket.create_server((HOST, port)):
        assert usual_port(tmp_path / "port") != port


def test_an_interrupted_download_starts_afresh_and_a_whole_one_is_kept(tmp_path, monkeypatch):
    def fail(folder):
        (folder / "half").touch()
        raise OSError("no network")

    monkeypatch.setenv("DATASTREAMS_CACHE", str(tmp_path))
    with pytest.raises(StackError, match="Could not download tool: no network"):
        tools.cached("tool", fail)
    folder = tools.cached("tool", lambda folder: (folder / "whole").touch())
    assert tools.cached("tool", fail) == folder
    assert [file.name for file in folder.glob("[!.]*")] == ["whole"]
