"""Finds Java, PostgreSQL and Kafka on the machine, or else downloads them once into a cache."""

import asyncio
import contextlib
import fcntl
import functools
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from rich.console import Console
from rich.progress import track

from datastreams.devstack.daemons import StackError

JAVA_VERSION = 25
KAFKA_VERSION = "4.4.0"
POSTGRES_VERSION = 18
OLDEST_POSTGRES = 15
#: Debian, Ubuntu and Red Hat keep PostgreSQL's server off the PATH.
POSTGRES_FOLDERS = ("lib/postgresql/*/bin", "pgsql-*/bin")
JAVA_PROGRAMS = "lib/jvm/*/bin/java"

console = Console(stderr=True)


def cache() -> Path:
    if chosen := os.environ.get("DATASTREAMS_CACHE"):
        return Path(chosen).absolute()
    # PostgreSQL refuses to run as root, and the user it gets instead cannot enter root's home.
    if os.geteuid() == 0:
        return Path("/var/cache/datastreams")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "datastreams"


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Return a folder of the cache, which `fill` has completed, in this process or another."""
    folder = cache() / name
    done = folder / ".complete"
    if done.exists():
        return folder
    cache().mkdir(parents=True, exist_ok=True)
    with (cache() / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            console.print(f"Downloading {name} to {cache()}, this once.", highlight=False)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                fill(folder)
            except Exception as error:
                raise StackError(f"Could not download {name}: {error}") from error
            done.touch()
    return folder


def _from_conda_forge(package: str, version: int) -> Path:
    async def install(folder: Path) -> None:
        import rattler

        machine = rattler.VirtualPackage.detect()
        wanted = [f"{package} {version}.*"]
        records = await rattler.solve(["conda-forge"], wanted, virtual_packages=machine)
        await rattler.install(records, folder, execute_link_scripts=False)

    return cached(f"{package}-{version}", lambda folder: asyncio.run(install(folder)))


def _ask(pattern: str, *command: str | Path) -> re.Match[str] | None:
    with contextlib.suppress(OSError):
        answer = subprocess.run(command, capture_output=True, text=True, check=False)
        return re.search(pattern, answer.stdout + answer.stderr, re.DOTALL)
    return None


@functools.cache
def java_home() -> Path:
    """Return the Java for Kafka. As `JAVA_HOME`, it is also the one that capture embeds."""
    facts = r"java\.home = ([^\n]+).*java\.specification\.version = (\d+)"
    chosen = [f"{home}/bin/java" for home in [os.environ.get("JAVA_HOME")] if home]
    others = sorted(map(str, Path("/usr").glob(JAVA_PROGRAMS)), reverse=True)
    for java in (*chosen, "java", *others):
        found = _ask(facts, java, "-XshowSettings:properties", "-version")
        if found and int(found[2]) >= JAVA_VERSION:
            return Path(found[1])
    return _from_conda_forge("openjdk", JAVA_VERSION) / "lib/jvm"


@functools.cache
def postgres_programs() -> Path:
    """Return the folder that holds `initdb` and `postgres`."""
    folders = [Path(found).resolve().parent for found in [shutil.which("initdb")] if found]
    for pattern in POSTGRES_FOLDERS:
        folders += sorted(Path("/usr").glob(pattern), reverse=True)
    for folder in folders:
        found = _ask(r"\) (\d+)", folder / "postgres", "--version")
        if found and int(found[1]) >= OLDEST_POSTGRES:
            return folder
    return _from_conda_forge("postgresql", POSTGRES_VERSION) / "bin"


def kafka_jars() -> Path:
    """Return the folder of Apache's jars, from Maven Central."""

    def download(folder: Path) -> None:
        import jgo

        wanted = f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}!+org.slf4j:slf4j-simple:1.7.36!"
        with console.status("Reading Kafka's list of jars"):
            jars = jgo.resolve(wanted)
        for jar in track(jars, "Kafka", console=console):
            shutil.copy(jar.resolve(), folder)

    return cached(f"kafka-{KAFKA_VERSION}", download)
