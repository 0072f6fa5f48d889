"""A real OpenSearch on loopback, from conda-forge. It is pure Java, so it runs on Arm too."""

import asyncio
import contextlib
import os
import pwd
import shutil
import tempfile
from pathlib import Path

import requests

from datastreams.devstack import tools
from datastreams.devstack.daemons import Daemon, free_port

VERSION = "3.5"
SMALL = ("-Xms256m", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")


def _download(folder):
    import rattler

    async def install():
        machine = rattler.VirtualPackage.detect()
        wanted = [f"opensearch {VERSION}.*"]
        records = await rattler.solve(["conda-forge"], wanted, virtual_packages=machine)
        but_java = [record for record in records if record.name.normalized == "opensearch"]
        await rattler.install(but_java, folder, execute_link_scripts=False, show_progress=False)

    asyncio.run(install())
    home = folder / "libexec/opensearch"
    (home / "plugins").mkdir(exist_ok=True)
    for module in (home / "modules").iterdir():  # Each one slows the start.
        if module.name not in ("transport-netty4", "analysis-common", "lang-painless"):
            shutil.rmtree(module)


@contextlib.contextmanager
def opensearch(java_options=SMALL):
    """Yield the URL of a new, empty server."""
    home = tools.cached(f"opensearch-{VERSION}", _download) / "libexec/opensearch"
    with tempfile.TemporaryDirectory(prefix="datastreams-search-") as name:
        folder, port, account = Path(name), free_port(), {}
        shutil.copytree(home / "config", folder / "config")
        if os.geteuid() == 0:  # which it refuses to run as
            nobody = pwd.getpwnam("nobody")
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid}
            for path in (folder, *folder.rglob("*")):
                shutil.chown(path, **account)
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port(),
            "path.data": folder / "data",
            "path.logs": folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        command = [
            tools.java_home() / "bin/java",
            *java_options,
            f"-Djava.io.tmpdir={folder}",
            f"-Dopensearch.path.home={home}",
            f"-Dopensearch.path.conf={folder / 'config'}",
            "-Dopensearch.distribution.type=tar",
            "-Dlog4j2.disable.jmx=true",
            f"-javaagent:{home}/agent/opensearch-agent.jar",
            *("-cp", f"{home}/lib/*", "org.opensearch.bootstrap.OpenSearch"),
            *(f"-E{name}={value}" for name, value in settings.items()),
        ]
        url, server = f"http://127.0.0.1:{port}", Daemon("OpenSearch", folder)

        def ready():
            with contextlib.suppress(requests.RequestException):
                return requests.get(f"{url}/_cluster/health?wait_for_status=green", timeout=60).ok

        server.start(command, cwd=folder, **account)
        try:
            server.wait_until(ready)
            yield url
        finally:
            server.stop(patience=0)
