"""What the faults strike: three brokers, PostgreSQL, a small disk and the replicas."""

import contextlib
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from datastreams.devstack import Kafka
from datastreams.devstack.daemons import HOST, free_port
from tests.support.deployment import DATASTREAMS, ROOT, Deployment, Process
from tests.support.receiver import Receiver
from tests.support.services import KAFKA_SETTINGS, Services

#: As in production, in place of what suits a single broker.
REPLICATED = {
    "offsets.topic.replication.factor": "3",
    "offsets.topic.num.partitions": "3",
    "transaction.state.log.replication.factor": "3",
    "transaction.state.log.min.isr": "2",
    "transaction.state.log.num.partitions": "3",
    "min.insync.replicas": "2",
    "auto.create.topics.enable": "false",
}


def together(action, items):
    with ThreadPoolExecutor(len(items)) as pool:
        list(pool.map(action, items))


def three_brokers(directory):
    brokers = [
        Kafka(directory / f"kafka-{node}", KAFKA_SETTINGS | REPLICATED | {"node.id": str(node)})
        for node in (1, 2, 3)
    ]
    voters = ",".join(
        f"{each.settings['node.id']}@{each.settings['listeners'].rpartition('/')[2]}"
        for each in brokers
    )
    for broker in brokers:
        broker.settings["controller.quorum.voters"] = voters
        broker.cluster_id = brokers[0].cluster_id
    return brokers


class SmallDisk:
    """A file system in memory, which only the commands that start with `enter` see mounted."""

    def __init__(self, path):
        path.mkdir()
        script = 'mount -t tmpfs -o size=512m small "$0" && echo mounted && read _'
        self._holder = subprocess.Popen(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", script, path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline(), "A full disk needs Linux's user namespaces."
        pid = self._holder.pid
        self.enter = ["nsenter", f"-t{pid}", "-U", "-m", "--preserve-credentials", f"--wd={ROOT}"]
        self.outside = path.with_segments(f"/proc/{pid}/root{path}")

    def close(self):
        self._holder.communicate()


class Replica(Process):
    def __init__(self, world, name, folder):
        self.name, self.folder = name, folder
        port = free_port()
        env = world.app.env | {
            "DATASTREAMS_STATE_DIR": str(world.disk / folder),
            # The path tells the receiver who is calling.
            "REST_ENDPOINT_URL": f"{world.receiver.url}/{name}",
            "SOAP_ENDPOINT_URL": f"{world.receiver.url}/{name}/soap",
        }
        serve = [DATASTREAMS, "serve", f"--host={HOST}", f"--port={port}", f"--only={world.only}"]
        log = world.directory / f"{name}.log"
        super().__init__([*world.enter, *serve], port, log, env=env, cwd=ROOT)


class World(contextlib.ExitStack):
    """Takes over this process's environment, so it runs in a process of its own."""

    def __init__(self, directory):
        super().__init__()
        self.directory = directory
        self.replicas, self.started = [], []
        #: The pipelines that replicas run.
        self.only = ""
        #: Each replica that was frozen, with the times of its freeze and thaw.
        self.freezes = []

    def start(self, settings, small_disk):
        self.brokers = three_brokers(self.directory)
        addresses = ",".join(broker.address for broker in self.brokers)
        services = Services(instead={"KAFKA_BOOTSTRAP_SERVERS": addresses})
        self.callback(services.stop)
        self.postgres = services._stack.postgres
        for broker in self.brokers:
            self.callback(broker.stop, patience=0)
        together(Kafka.start, self.brokers)
        services.start()

        self.disk = self.disk_outside = self.directory / "disk"
        self.enter = []
        if small_disk:
            disk = self.enter_context(contextlib.closing(SmallDisk(self.disk)))
            self.enter, self.disk_outside = disk.enter, disk.outside
        self.receiver = self.enter_context(Receiver())
        env = {"DATASTREAMS": '{"PARTITIONS": 4}', "FLIGHTS_DIR": self.disk / "flights"}
        self.app = Deployment(self.directory, settings, env)
        together(Kafka.wait, self.brokers)
        self.callback(lambda: [replica.kill() for replica in self.started])

    def add_replica(self):
        """It takes the state folder that a replica before it has left, if there is one."""
        taken = {replica.folder for replica in self.replicas}
        folder = min({"state-1", "state-2", "state-3"} - taken)
        replica = Replica(self, f"replica-{len(self.started) + 1}", folder)
        self.replicas.append(replica)
        self.started.append(replica)
        return replica

    def crash_postgres(self):
        """Its immediate shutdown: no checkpoint, so the next start is a crash recovery."""
        pid = int((self.postgres.directory / "postgresql.pid").read_text())
        os.kill(pid, signal.SIGQUIT)
        time.sleep(0.5)
        self.postgres.stop()
