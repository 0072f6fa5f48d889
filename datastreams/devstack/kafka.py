"""A private Kafka: one process that is both broker and KRaft controller."""

import base64
import shutil
import socket
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from datastreams.devstack.daemons import HOST, Daemon, usual_port
from datastreams.devstack.tools import java_home, kafka_jars

SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "log.dirs": "data",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.min.isr": "1",
    "group.initial.rebalance.delay.ms": "0",
    "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
    "num.network.threads": "2",
    "num.io.threads": "4",
}
#: Quick to start and small. A benchmark passes none of these, to get the optimising compiler.
LIGHT = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


class Kafka:
    """Keeps its data in `directory`. `start` returns at once; `wait` blocks until it is ready.

    The broker's properties, `settings`, and `cluster_id` may be changed before the first `start`.
    """

    def __init__(
        self, directory: Path, settings: Mapping[str, str] = {}, java_options: Sequence[str] = LIGHT
    ) -> None:
        self.daemon = Daemon("Kafka", directory)
        self.directory = directory
        self.port = usual_port(directory / "port")
        self.address = f"{HOST}:{self.port}"
        controller = f"{HOST}:{usual_port(directory / 'controller-port')}"
        self.settings = {
            **SETTINGS,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "controller.quorum.voters": f"1@{controller}",
            **settings,
        }
        self.cluster_id = base64.urlsafe_b64encode(uuid.uuid7().bytes).decode().rstrip("=")
        self._java_options = java_options

    def start(self) -> None:
        java: list[str | Path] = [
            java_home() / "bin/java",
            "-Xmx768m",
            *self._java_options,
            "--enable-native-access=ALL-UNNAMED",
            "-Djava.net.preferIPv4Stack=true",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-Dorg.slf4j.simpleLogger.showDateTime=true",
            *("-cp", kafka_jars() / "*"),
        ]
        lines = [f"{name}={value}\n" for name, value in self.settings.items()]
        (self.directory / "server.properties").write_text("".join(lines))
        if not (self.directory / "data/meta.properties").exists():
            shutil.rmtree(self.directory / "data", ignore_errors=True)
            tool = ["kafka.tools.StorageTool", "format", "-c", "server.properties"]
            self.daemon.prepare([*java, *tool, "-t", self.cluster_id], cwd=self.directory)
        self.daemon.start([*java, "kafka.Kafka", "server.properties"], cwd=self.directory)

    def wait(self) -> None:
        self.daemon.wait_until(self._answers)

    def stop(self, patience: float = 15) -> None:
        self.daemon.stop(patience)

    def _answers(self) -> bool:
        try:
            socket.create_connection((HOST, self.port)).close()
            client = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
            return bool(client.list_topics(timeout=2).brokers)
        except OSError, KafkaException:
            return False
