import json
import signal
from collections import defaultdict

from datastreams.kafka import cluster
from datastreams.records import ID_HEADER
from tests.support import kafka
from tests.support.waiting import eventually


def test_a_kill_inside_a_copy_and_a_frozen_owner_lose_nothing(deploy):
    deployment = deploy("tests.capture.notes.settings")
    deployment.sql("CREATE TABLE note (id int PRIMARY KEY, version int, body text)")
    topic = f"{deployment.prefix}notes"

    def written():
        return sum(cluster.offsets(topic, range(6), "uncommitted").values())

    def arrivals():
        found = defaultdict(list)
        for message in kafka.read(topic):
            row = json.loads(message.value())["after"]
            found[row["id"]].append((row["version"], dict(message.headers())[ID_HEADER]))
        return found

    first = deployment.start("run")
    with deployment.connect(autocommit=False) as other, deployment.connect() as session:
        other.execute("INSERT INTO note VALUES (0, 1)")
        # Rows of one COPY share an LSN. These are wide, so that they take many batches.
        with session.cursor().copy("COPY note FROM STDIN") as copy:
            for number in range(1, 1001):
                copy.write_row((number, 1, "x" * 30_000))
        eventually(lambda: written() > 300)
        first.kill()
        second = deployment.start("run")
        other.execute("INSERT INTO note VALUES (-1, 1)")
    found = eventually(lambda: len(found := arrivals()) == 1002 and found)
    assert all(len(set(copies)) == 1 for copies in found.values()), "a repeat keeps its id"
    assert len({copies[0] for copies in found.values()}) == 1002

    deployment.start("run")
    deployment.sql("UPDATE note SET version = 2, body = NULL")
    second.signal(signal.SIGSTOP)
    # As the server would after half a minute of silence.
    deployment.sql(
        "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory'"
        " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    )
    deployment.sql("UPDATE note SET version = 3")

    def at_version_3():
        return {copies[-1][0] for copies in arrivals().values()} == {3}

    eventually(at_version_3)
    second.signal(signal.SIGCONT)
    eventually(lambda: "capture/default is standby" in second.log())
    assert at_version_3()
    assert "xxxx" not in first.log() + second.log()


def test_it_waits_out_a_kafka_outage(deploy, own_kafka):
    deployment = deploy("tests.capture.notes.settings", KAFKA_BOOTSTRAP_SERVERS=own_kafka.address)
    deployment.sql("CREATE TABLE note (id int PRIMARY KEY)")
    process = deployment.start("run")
    eventually(lambda: "capture/default is running" in process.log())
    own_kafka.stop()
    deployment.sql("INSERT INTO note VALUES (1)")
    eventually(lambda: "capture/default is waiting" in process.log())
    own_kafka.start()
    handled = "SELECT handled, state FROM datastreams_heartbeat WHERE worker = 'capture/default'"
    eventually(lambda: deployment.sql(handled) == [(1, "running")], timeout=120)
