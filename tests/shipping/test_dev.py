import re
import signal
import subprocess

import psutil
import requests

from tests.shipping.three_streams import THREE, Streams
from tests.support.deployment import DATASTREAMS
from tests.support.waiting import eventually


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def have_ended(processes):
    alive = psutil.wait_procs(processes, timeout=0)[1]
    return all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_dev_runs_everything_and_survives_being_killed(dev, page, tmp_path, bare_env):
    first = dev(DATASTREAMS)
    streams = Streams(first.env)
    assert (tmp_path / ".datastreams/env").stat().st_mode & 0o077 == 0
    listening = {
        connection.laddr.ip
        for process in family(first)
        if process.is_running()
        for connection in process.net_connections("tcp")
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {"127.0.0.1"}

    # The demo traffic reaches the end of each stream.
    eventually(lambda: streams.sql("SELECT FROM orders_arrival WHERE operation = 'd'"))
    eventually(lambda: streams.sql("SELECT FROM country"))
    eventually(lambda: list(streams.flights.glob("Flight-*")))

    # Only the admin asks for a login, and the one that was printed works.
    assert requests.get(f"{first.url}/metrics", timeout=60).ok
    page.goto(first.url)
    page.get_by_role("link", name="Admin", exact=True).click()
    username, password = re.search(r"Login +(\S+) / (\S+)", first.log()).groups()
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").first.fill(password)
    page.get_by_role("button", name="Log in").click()
    page.wait_for_url(f"{first.url}/admin/")

    rival = subprocess.run([DATASTREAMS, "dev"], cwd=tmp_path, env=bare_env, capture_output=True)
    assert b"Another process is using" in rival.stderr
    assert (tmp_path / ".datastreams/env").exists()

    # With its guards killed too, the old services are still running when it starts again.
    kept = streams.order()
    old = family(first)
    for guard in (process for process in old if process.name() == "sh"):
        guard.kill()
    first.kill()
    second = dev(DATASTREAMS, "--no-traffic", "--only", THREE, port=first.port)
    assert second.env == first.env
    eventually(lambda: have_ended(old))
    assert streams.sql("SELECT FROM order_product WHERE id = %s", kept)
    streams.assert_all_flow(second.url)

    children = family(second)
    second.signal(signal.SIGINT)
    assert second.popen.wait(90) == 0
    eventually(lambda: have_ended(children), timeout=5)
    assert not (tmp_path / ".datastreams/env").exists()
