"""The outbox between processes: one publishes with no Kafka, and others relay and are killed."""

from datastreams.records import ID_HEADER
from tests.support.kafka import read
from tests.support.waiting import eventually

COUNT = 6000
PUBLISH = f"""
import pytest
from django.core.management import call_command
from django.db.transaction import atomic
from datastreams import PublishError, Topic

call_command("migrate", "datastreams", database="billing", verbosity=0)
numbers, bills = Topic("numbers", value=int), Topic("bills", value=str)
with atomic():
    for n in range({COUNT}):
        numbers.publish(str(n % 7), n)

with atomic(using="legacy"), pytest.raises(PublishError, match="OUTBOX_DATABASES"):
    bills.publish("k", "no outbox")
with pytest.raises(ZeroDivisionError), atomic():
    with atomic(using="billing"):
        with pytest.raises(PublishError, match="using="):
            bills.publish("k", "ambiguous")
        bills.publish("k", "rolled back with default", using="default")
        bills.publish("k", "committed with billing", using="billing")
    1 / 0
with atomic(using="billing"):
    bills.publish("k", "billing alone")
"""


def test_what_was_committed_arrives_in_order_across_a_kill(deploy):
    billing = deploy()
    app = deploy("tests.connectors.billing_settings", BILLING_URL=billing.env["DATABASE_URL"])
    no_kafka = {"KAFKA_BOOTSTRAP_SERVERS": ""}
    published = app.manage("shell", "-c", PUBLISH, env=no_kafka)
    assert published.returncode == 0, published.stderr

    def waiting(deployment):
        return deployment.sql("SELECT count(*) FROM datastreams_outbox")[0][0]

    # The lock stops the relay after Kafka has a batch, and before it can delete its rows.
    with app.connect(autocommit=False) as blocker:
        blocker.execute("LOCK datastreams_outbox IN SHARE MODE")
        first = app.start("run", "--only", "soap-to-db")
        blocked = "SELECT pid FROM pg_stat_activity WHERE query LIKE 'DELETE FROM datastreams_out%'"
        [(pid,)] = eventually(
            lambda: app.sql(f"{blocked} AND datname = current_database() AND state = 'active'")
        )
        first.kill()
        app.sql("SELECT pg_terminate_backend(%s, 60000)", [pid])
    assert waiting(app) == COUNT
    app.start("run", "--only", "soap-to-db")
    eventually(lambda: waiting(app) == waiting(billing) == 0)

    messages = read(f"{app.prefix}numbers")
    assert len(messages) > COUNT
    once = {dict(message.headers())[ID_HEADER]: int(message.value()) for message in messages}
    for key in range(7):
        assert [n for n in once.values() if n % 7 == key] == list(range(key, COUNT, 7))
    bills = dict.fromkeys(message.value() for message in read(f"{app.prefix}bills"))
    assert list(bills) == [b"committed with billing", b"billing alone"]
