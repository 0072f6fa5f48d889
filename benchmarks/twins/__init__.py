"""Builds and starts the twins: the examples, written for Spring, Kafka Streams and Quix Streams."""

import fcntl
import functools
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict

from benchmarks.harness import Process, Run, kafka, wait
from datastreams.devstack.tools import java_home

HERE = Path(__file__).parent
SPRING, KAFKA_STREAMS, QUIX = "Spring", "Kafka Streams", "Quix Streams"

#: For rates: the collector with the best throughput, and more heap than is needed.
FAST_JVM = ("-XX:+UseParallelGC", "-Xms1g", "-Xmx1g")
#: For memory: what a JVM chooses in a container that is limited to 384 MB.
SMALL_JVM = ("-XX:+UseSerialGC", "-XX:MaxRAM=384m")
#: On two cores, the optimising compiler needs some twenty seconds of load.
JVM_WARM_UP = 0.5
SPRING_TOPICS = {
    "database-to-rest": ["orderproduct-topic"],
    "soap-to-db": ["country-topic"],
    "event-to-file": ["flight-source-topic", "flight-topic"],
}
KAFKA_STREAMS_TUNING = {
    "processing.guarantee": "exactly_once_v2",
    "num.stream.threads": min(os.process_cpu_count() or 1, kafka.PARTITIONS),
    "commit.interval.ms": 1000,
    "statestore.cache.max.bytes": 128 * 2**20,
    "topology.optimization": "all",
    "producer.batch.size": 256 * 1024,
    "producer.compression.type": "lz4",
}


@functools.cache
def build(project: str) -> Path:
    """Run Maven, unless no source has changed since it last ran."""
    folder = HERE / project
    stamp = folder / "target/built"
    sources = [*folder.glob("**/src/**/*.*"), *folder.glob("**/pom.xml")]
    with (folder / "pom.xml").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.stat().st_mtime < max(s.stat().st_mtime for s in sources):
            shutil.rmtree(stamp.parent, ignore_errors=True)  # it holds what the old jars made
            subprocess.run(["mvn", "--batch-mode", "--quiet", "package"], cwd=folder, check=True)
            stamp.parent.mkdir(exist_ok=True)
            stamp.touch()
    return folder


def _java(folder: Path, options: Sequence[str]) -> list[str]:
    return [
        str(java_home() / "bin/java"),
        *options,
        "--enable-native-access=ALL-UNNAMED",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        *("-cp", f"{folder}/target/twin.jar:{folder}/target/dependency/*"),
        "twins.Main",
    ]


def _database(run: Run) -> dict[str, object]:
    parts = conninfo_to_dict(run.env["DATABASE_URL"])
    parts["database"] = parts.pop("dbname")
    return {f"PG{name.upper()}": value for name, value in parts.items()}


def spring(
    run: Run, application: str, *settings: str, jvm: Sequence[str] = FAST_JVM, **env: object
) -> Process:
    """Start one of `SPRING_TOPICS`. For `soap-to-db`, wait until `/ws` is served."""
    for topic in SPRING_TOPICS[application]:
        kafka.create(run.prefix + topic)
    folder = build("spring")
    shared = f"--spring.config.additional-location=file:{folder}/application.properties"
    argv = [*_java(folder / application, jvm), shared, "--server.port={port}"]
    argv += [f"--{setting}" for setting in settings]
    process = run.spawn(argv, cwd=run.directory, pipelines="", **_database(run), **env)
    process.warm_up = JVM_WARM_UP
    if application == "soap-to-db":
        wait(process.is_listening)
    return process


def kafka_streams_command(
    topology: str, settings: dict[str, object], jvm: Sequence[str] = FAST_JVM
) -> list[str]:
    pairs = [f"{name}={value}" for name, value in settings.items()]
    return [*_java(build("kafka-streams"), jvm), topology, *pairs]


def kafka_streams(run: Run, topology: str) -> Process:
    return run.spawn(kafka_streams_command(topology, KAFKA_STREAMS_TUNING | {"state.dir": run.dir}))


@functools.cache
def _quix_python() -> str:
    """Make the environment that the script's header describes."""
    script = ["--quiet", "--script", str(HERE / "quix/twin.py")]
    subprocess.run(["uv", "sync", "--compile-bytecode", *script], check=True)
    return subprocess.check_output(["uv", "python", "find", *script[1:]], text=True).strip()


def quix(run: Run, pipeline: str, *args: object) -> Process:
    argv = [_quix_python(), HERE / "quix/twin.py", pipeline, *args]
    return run.spawn(argv, cwd=run.dir, pipelines="", **_database(run))
