"""`HttpSink` in a running pipeline, where one thread carries all of its calls."""

import itertools
import threading

import pytest

from datastreams import Retry, Topic, pipeline
from datastreams.models import Parked
from datastreams.sinks import HttpSink, OAuth2
from datastreams.workers import State
from tests.support.kafka import produce
from tests.support.receiver import HANG_UP, Receiver, Reply
from tests.support.running import running
from tests.support.waiting import eventually

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def posting(name, receiver):
    """Fills a topic with numbers, and returns the pipeline that posts them."""

    def declare(count, keys=None, step=lambda n: n, sink=HttpSink, **options):
        topic = Topic(name, value=int)
        produce(name, [(b"%d" % (n % (keys or count)), b"%d" % n) for n in range(count)])
        sink = sink(receiver.url, **options)
        declared = pipeline(name, threads=8, retry=Retry(delay=0.01, max_outage_delay=0.2))
        return declared(lambda flow: flow.stream(topic).map_values(step).to(sink))

    return declare


def numbers(receiver):
    return [request.json for request in receiver.delivered]


def threads_of(name):
    return {thread.name for thread in threading.enumerate() if thread.name.startswith(f"{name}-")}


def test_exactly_as_many_calls_as_threads_are_under_way(posting, receiver, name):
    together = threading.Barrier(8)
    receiver.respond = lambda request: together.wait(60) and None
    with running(posting(80)):
        receiver.wait_for(80)
        assert f"{name}-calls" in threads_of(name)
    assert len({request.port for request in receiver.requests}) == 8
    eventually(lambda: not threads_of(name))


def test_steps_that_block_still_run_side_by_side(posting, receiver):
    together = threading.Barrier(8)
    with running(posting(24, step=lambda n: (together.wait(60), n)[1])):
        receiver.wait_for(24)
    assert sorted(numbers(receiver)) == list(range(24))


def test_a_step_or_a_call_that_hangs_holds_up_only_its_own_key(posting, receiver):
    released = threading.Event()
    receiver.respond = lambda request: request.json == 7 and released.wait(60) and None
    with running(posting(200, step=lambda n: n if n != 3 else released.wait(60) and n)):
        receiver.wait_for(198)
        assert not {3, 7} & set(numbers(receiver))
        released.set()
        receiver.wait_for(200)
    assert sorted(numbers(receiver)) == list(range(200))


def test_each_key_keeps_its_order_through_failures_and_an_outage(posting, receiver):
    troubles = {10: [500, 404], 55: [503] * 5, 120: [HANG_UP], 299: [422]}
    receiver.respond = lambda request: (troubles.get(request.json) or [200]).pop()
    declared = posting(300, keys=20)
    receiver.stop()
    with running(declared) as supervisor:
        eventually(lambda: supervisor.workers[0].state is State.WAITING)
        receiver.start()
        receiver.wait_for(299)
        dead = eventually(lambda: Parked.objects.filter(state="dead").first())
    for key in range(20):
        assert [n for n in numbers(receiver) if n % 20 == key] == list(range(key, 299, 20))
    assert (bytes(dead.value), dead.step, dead.cause) == (b"299", "HttpSink", "Reject (HTTP 422)")


def test_a_call_times_out_while_others_go_on(posting, receiver):
    again = threading.Event()

    def respond(request):
        if request.json == 0:
            first = [each.json for each in receiver.requests].count(0) == 1
            again.wait(60) if first else again.set()

    receiver.respond = respond
    with running(posting(20, timeout=1)):
        eventually(lambda: again.is_set() and set(numbers(receiver)) == set(range(20)))


def test_a_refused_token_is_renewed_once_for_all_calls(posting, receiver):
    tokens = itertools.count(1)
    receiver.respond = lambda request: 401 if request.headers["Authorization"][-1] == "1" else 200
    with (
        Receiver(lambda _: Reply(200, {"access_token": str(next(tokens))})) as issuer,
        running(posting(50, auth=OAuth2(issuer.url, "id", "secret"))),
    ):
        receiver.wait_for(50)
    assert len(issuer.requests) == 2


def test_a_stop_waits_for_the_calls_under_way_so_that_none_is_repeated(posting, receiver):
    declared, released = posting(40), threading.Event()
    receiver.respond = lambda request: released.wait(60) and None
    with running(declared) as supervisor:
        eventually(lambda: len(receiver.requests) == 8)
        supervisor.request_stop()
        threading.Timer(0.5, released.set).start()
    with running(declared):
        receiver.wait_for(40)
    assert sorted(request.json for request in receiver.requests) == list(range(40))


def test_a_subclass_keeps_its_own_send(posting, receiver):
    class Twice(HttpSink):
        def send(self, record):
            super().send(record)
            super().send(record)

    with running(posting(3, sink=Twice)):
        receiver.wait_for(6)
    assert sorted(numbers(receiver)) == [0, 0, 1, 1, 2, 2]
