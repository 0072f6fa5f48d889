import contextlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from django.contrib.auth.models import Permission, User
from django.db import OperationalError, connection, connections, transaction

from datastreams import PublishError, Reject, Topic, Unavailable, outbox, pipeline, publishing
from datastreams.kafka import clients, cluster
from datastreams.kafka.batches import BatchSender, Refused
from datastreams.kafka.sending import Outgoing
from datastreams.models.outbox import Outbox
from datastreams.outbox import Relay
from datastreams.records import ID_HEADER
from datastreams.sinks import DatabaseFunction
from datastreams.workers import State
from tests.support.kafka import read
from tests.support.running import running
from tests.support.waiting import eventually

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def _a_fresh_process(monkeypatch):
    monkeypatch.setattr(publishing, "_skip_until", {})
    monkeypatch.setattr(publishing, "_down", set())


@pytest.fixture
def topic(name):
    return Topic(name, key=str, value=str, partitions=1)


def values(topic):
    return [message.value() and message.value().decode() for message in read(topic.name)]


def waiting():
    rows = Outbox.objects.order_by("id").values_list("value", flat=True)
    return [bytes(value).decode() for value in rows]


def commit(topic, *pairs):
    with transaction.atomic():
        for key, value in pairs:
            topic.publish(key, value)


def drained():
    eventually(lambda: not Outbox.objects.exists())


def in_thread(function, *args):
    def work():
        try:
            return function(*args)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result(60)


def set_topic(topic, name, value):
    entry = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic.name, incremental_configs=[entry])
    clients.admin().incremental_alter_configs([resource])[resource].result(60)


def test_a_record_is_sent_if_and_only_if_its_transaction_commits(topic):
    with running(Relay()):
        with contextlib.suppress(ZeroDivisionError), transaction.atomic():
            topic.publish("k", "rolled back")
            raise ZeroDivisionError
        with transaction.atomic():
            topic.publish("k", "kept", headers={"trace": b"\xff"})
            with contextlib.suppress(ZeroDivisionError), transaction.atomic():
                topic.publish("k", "savepoint rolled back")
                raise ZeroDivisionError
            topic.publish(None, "")
            topic.publish("k", None)
            assert cluster.describe(topic.name) is None  # Kafka has not been needed so far
        drained()
    messages = read(topic.name)
    assert [(m.key(), m.value()) for m in messages] == [(b"k", b"kept"), (None, b""), (b"k", None)]
    assert dict(messages[0].headers())["trace"] == b"\xff"
    assert len({dict(message.headers())[ID_HEADER] for message in messages}) == 3
    assert cluster.describe(topic.name).partitions == 1


def test_a_commit_wakes_this_processs_relay(topic):
    committed = publishing.committed["default"]
    committed.clear()
    with transaction.atomic():
        topic.publish("k", "v")
        assert not committed.is_set()
    assert committed.is_set()


def test_a_transaction_by_hand_counts_too(topic):
    transaction.set_autocommit(False)
    try:
        topic.publish("k", "v")
        assert waiting() == ["v"]
    finally:
        transaction.rollback()
        transaction.set_autocommit(True)
    assert waiting() == values(topic) == []


def test_what_could_never_be_sent_is_refused_to_the_caller(topic):
    with transaction.atomic():
        with pytest.raises(Reject, match="MAX_RECORD_BYTES"):
            topic.publish("k", "x" * 9 * 2**20)
        with pytest.raises(TypeError, match="'n'"):
            topic.publish("k", "v", headers={"n": 1})
    assert waiting() == []


def test_order_is_that_of_the_commits_and_no_transaction_waits_for_another(topic):
    with transaction.atomic():
        topic.publish("k", "published first, committed last")
        in_thread(commit, topic, ("k", "committed first"))
    with running(Relay()):
        drained()
    assert values(topic) == ["committed first", "published first, committed last"]


def test_two_relays_keep_the_order_of_many_writers_and_one_takes_over(topic, name):
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE {name} AS SELECT k, 0 AS n FROM generate_series(0, 2) AS k")

    def count_up(writer):
        for turn in range(30):
            with transaction.atomic(), connection.cursor() as cursor:
                key = (writer + turn) % 3
                cursor.execute(f"UPDATE {name} SET n = n + 1 WHERE k = {key} RETURNING n")
                topic.publish(str(key), f"{key}:{cursor.fetchone()[0]}")

    def write():
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda writer: in_thread(count_up, writer), range(4)))
        drained()

    first, second = Relay(), Relay()
    with running(first) as leading:
        eventually(lambda: first.state is State.RUNNING)
        with running(second):
            eventually(lambda: second.state is State.STANDBY)
            write()
            leading.stop()
            write()
    assert (first.handled, second.handled) == (120, 120)
    sent = values(topic)
    for key in "012":
        assert [v for v in sent if v[0] == key] == [f"{key}:{n}" for n in range(1, 81)]


def test_a_direct_publish_does_not_overtake_the_outbox(topic):
    commit(topic, ("k", "first"))
    publishing._stored.clear()  # as if another process had committed it
    topic.publish("k", "second")
    topic.publish("other", "free")
    assert values(topic) == ["free"]
    with running(Relay()):
        drained()
    topic.publish("k", "third")
    assert values(topic) == ["free", "first", "second", "third"]


def test_a_direct_publish_needs_the_database_only_for_a_topic_that_uses_the_outbox(topic, name):
    direct, asked = Topic(f"{name}-direct", value=str), []

    def down(execute, sql, *_):
        asked.append(sql)
        raise OperationalError

    commit(topic, ("k", "first"))
    with connection.execute_wrapper(down):
        for _ in range(3):
            direct.publish("k", "v")
        assert len(asked) == 1
        with pytest.raises(PublishError, match="would overtake"):
            topic.publish("k", "second")
    assert (values(direct), values(topic)) == (["v"] * 3, [])


def test_a_direct_publish_keeps_no_connection(topic):
    assert in_thread(lambda: topic.publish("k", "v") or connection.connection) is None


def test_a_direct_publish_replaces_its_threads_broken_connection(topic):
    commit(topic, ("k", "first"))
    with pytest.raises(OperationalError), connection.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())")
    with pytest.raises(PublishError):
        topic.publish("k", "lost with the connection")
    topic.publish("k", "second")
    assert waiting() == ["first", "second"]


def test_records_wait_while_kafka_is_down(topic, settings):
    commit(topic, ("k", "v"))
    relay, usual = Relay(), settings.DATASTREAMS
    with socket.create_server(("127.0.0.1", 0)) as mute:
        down = {"bootstrap.servers": f"127.0.0.1:{mute.getsockname()[1]}"}
        settings.DATASTREAMS = usual | {"PRODUCER": down}
        with running(relay):
            eventually(lambda: "Kafka is unavailable" in relay.reason)
            assert (relay.state, Outbox.objects.get().refusal) == (State.WAITING, "")
            settings.DATASTREAMS = usual
            drained()
    assert values(topic) == ["v"]


def test_a_database_sink_publishes_with_its_rows(topic, name):
    def announce(record):
        topic.publish(record.key, record.value)
        if record.value == "bad":
            raise Reject

    source = Topic(f"{name}-in", value=str, partitions=1)
    for value in ("a", "bad", "c"):
        source.publish(value, value)
    writer = pipeline(name)(lambda flow: flow.stream(source).to(DatabaseFunction(announce)))
    with running(writer, Relay()):
        eventually(lambda: "c" in values(topic))
    assert values(topic) == ["a", "c"]


def test_a_crash_before_the_rows_are_deleted_repeats_them_in_order_with_their_ids(topic):
    class Crashing(Relay):
        crashed = False

        def _query(self, sql, *params):
            if sql.startswith("DELETE") and not self.crashed:
                self.crashed = True
                super()._query("SELECT pg_terminate_backend(pg_backend_pid())")
            return super()._query(sql, *params)

    commit(topic, ("k", "1"), ("k", "2"))
    with running(Crashing()):
        drained()
    assert values(topic) == ["1", "2", "1", "2"]
    ids = [dict(message.headers())[ID_HEADER] for message in read(topic.name)]
    assert ids[:2] == ids[2:]


def test_a_relay_that_has_been_replaced_can_send_no_more(topic, name):
    stop, old = threading.Event(), BatchSender(name)
    old.send([Outgoing(topic.name, b"k", b"1")], stop)
    BatchSender(name).send([Outgoing(topic.name, b"k", b"2")], stop)
    with pytest.raises((Unavailable, Refused)):
        old.send([Outgoing(topic.name, b"k", b"1")], stop)
    assert values(topic) == ["1", "2"]


def test_a_refused_record_holds_only_its_key_until_the_topic_takes_it(name, caplog):
    topic = Topic(name, value=str, partitions=1, config={"max.message.bytes": "2000"})
    large = "hush" + "".join(f"{hash(str(n)):x}" for n in range(1000))
    others = [(f"other {n}", str(n)) for n in range(20)]
    commit(topic, ("k", "before"), *others[:10], ("k", large), ("k", "after"), *others[10:])
    relay = Relay()
    with running(relay):
        eventually(lambda: waiting() == [large, "after"] and relay.state is State.WAITING)
        assert values(topic) == ["before", *map(str, range(20))]
        assert name in relay.reason
        assert "too large" in relay.reason
        set_topic(topic, "max.message.bytes", "100000")
        eventually(lambda: not waiting() and relay.state is State.RUNNING)
    assert values(topic)[-2:] == [large, "after"]
    assert "hush" not in caplog.text


def test_a_topic_that_takes_nothing_holds_up_no_other(topic, name):
    broken = Topic(f"{name}-broken", value=str, config={"cleanup.policy": "misspelled"})
    commit(broken, ("a", "1"), ("b", "2"))
    commit(topic, ("a", "free"))
    relay = Relay()
    with running(relay):
        eventually(lambda: waiting() == ["1", "2"] and "cleanup.policy" in relay.reason)
        assert values(topic) == ["free"]
        cluster.ensure(broken.name, 1, {})
        drained()
    assert values(broken) == ["1", "2"]


def test_the_admin_shows_a_refused_record_and_discards_it(name, admin_client, client):
    topic = Topic(name, value=str, compact=True)
    commit(topic, (None, "<b>no key</b>"), ("k", "fine"))
    with running(Relay()):
        eventually(lambda: waiting() == ["<b>no key</b>"] and Outbox.objects.get().refusal)
        page = f"/admin/datastreams/outbox/{Outbox.objects.get().pk}"
        assert "validate record" in admin_client.get("/admin/datastreams/outbox/").text
        assert "&lt;b&gt;no key" in admin_client.get(f"{page}/change/").text
        viewer = User.objects.create_user("viewer", is_staff=True)
        viewer.user_permissions.add(Permission.objects.get(codename="view_outbox"))
        client.force_login(viewer)
        shown = client.get(f"{page}/change/").text
        assert (name in shown, "no key" in shown) == (True, False)
        assert client.post(f"{page}/delete/", {"post": "yes"}).status_code == 403
        admin_client.post(f"{page}/delete/", {"post": "yes"})
        assert waiting() == []
    assert values(topic) == ["fine"]


def test_a_batch_is_bounded_by_bytes(topic, monkeypatch):
    monkeypatch.setattr(outbox, "BATCH_BYTES", 1000)
    sizes, send = [], BatchSender.send
    monkeypatch.setattr(BatchSender, "send", lambda *a: (sizes.append(len(a[1])), send(*a)))
    commit(topic, *[("k", "x" * 400)] * 3, ("k", "x" * 5000), ("k", "x"))
    with running(Relay()):
        drained()
    assert sizes == [3, 1, 1]
