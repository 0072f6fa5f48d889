"""A real schema registry on loopback: Apicurio, which also serves Confluent's API."""

import contextlib
import subprocess
import tarfile

import requests

from datastreams.devstack import tools
from datastreams.devstack.daemons import HOST, Daemon, free_port

VERSION = "2.3.1.Final"


def _download(folder):
    artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
    copy = ["mvn", "-B", "-q", "dependency:copy", artifact, f"-DoutputDirectory={folder}"]
    subprocess.run(copy, cwd=folder, check=True)
    [archive] = folder.glob("*.tar.gz")
    with tarfile.open(archive) as files:
        files.extractall(folder)
    archive.unlink()


@contextlib.contextmanager
def apicurio(folder):
    """Yield the URL of a new, empty registry, which keeps its schemas in memory."""
    [jar] = tools.cached(f"apicurio-{VERSION}", _download).glob("*-runner.jar")
    port, server = free_port(), Daemon("Apicurio", folder)
    url = f"http://{HOST}:{port}/apis/ccompat/v6"
    options = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    options += [f"-Dquarkus.http.host={HOST}", f"-Dquarkus.http.port={port}"]

    def ready():
        with contextlib.suppress(requests.RequestException):
            return requests.get(f"{url}/subjects", timeout=60).ok

    server.start([tools.java_home() / "bin/java", *options, "-jar", jar], cwd=folder)
    try:
        server.wait_until(ready)
        yield url
    finally:
        server.stop(patience=0)
