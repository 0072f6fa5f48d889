import signal
import threading
import time

from datastreams.kafka import cluster
from tests.support.kafka import produce
from tests.support.receiver import Receiver
from tests.support.waiting import eventually

SETTINGS = "tests.runtime.crash.settings"


def test_a_kill_keeps_the_record_that_hung_and_repeats_no_other(deploy):
    killed = threading.Event()

    def hang_on_the_first(request):
        if request.json == "0" and not killed.is_set():
            killed.wait()
            return 500
        return 200

    with Receiver(hang_on_the_first) as receiver:
        app = deploy(SETTINGS, REST_ENDPOINT_URL=receiver.url)
        process = app.start("run", "--only", "calls")
        produce(f"{app.prefix}calls", [(b"%d" % n, b"%d" % n) for n in range(21)])
        saved = "SELECT next_offset, unfinished FROM datastreams_position"
        eventually(lambda: app.sql(saved) == [(21, [0])])
        process.kill()
        killed.set()
        app.start("run", "--only", "calls")
        eventually(lambda: app.sql(saved) == [(21, [])])
    assert sorted(int(request.json) for request in receiver.delivered) == list(range(21))
    first, again = (request for request in receiver.requests if request.json == "0")
    assert first.headers["Idempotency-Key"] == again.headers["Idempotency-Key"]


def test_topic_to_topic_to_table_is_exactly_once_through_a_kill_and_a_freeze(deploy):
    app = deploy(SETTINGS, REST_ENDPOINT_URL="http://127.0.0.1")
    sent = 0

    def count():
        return app.sql("SELECT count(*) FROM crash_line")[0][0]

    def load_until_it_flows():
        nonlocal sent
        numbers = range(sent, sent + 3000)
        produce(f"{app.prefix}lines", [(b"%d" % (n % 40), b"%d" % n) for n in numbers])
        eventually(lambda: count() > sent, timeout=90)
        sent += 3000

    cluster.ensure(f"{app.prefix}lines", None, {})
    first = app.start("run", "--only", "lines")
    load_until_it_flows()
    first.kill()
    zombie = app.start("run", "--only", "lines")
    load_until_it_flows()
    zombie.signal(signal.SIGSTOP)
    app.start("run", "--only", "lines")
    load_until_it_flows()
    zombie.signal(signal.SIGCONT)
    load_until_it_flows()
    eventually(lambda: count() >= sent)
    time.sleep(2)
    stored = [int(value) for (value,) in app.sql("SELECT value FROM crash_line ORDER BY id")]
    for key in range(40):
        assert [n for n in stored if n % 40 == key] == list(range(key, sent, 40))
    assert app.sql("SELECT * FROM datastreams_parked") == []
