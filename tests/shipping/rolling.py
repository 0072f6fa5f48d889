"""Two replicas under load, replaced one after the other as Kubernetes does it."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.shipping.three_streams import THREE, Streams
from tests.support.receiver import Receiver
from tests.support.waiting import eventually


def roll(deployment):
    """Check that nothing fails, is lost or is doubled. Return each pipeline's longest halt."""
    with Receiver() as receiver, ThreadPoolExecutor() as pool:
        flights_dir = deployment.directory / "flights"
        deployment.env |= {"REST_ENDPOINT_URL": receiver.url, "FLIGHTS_DIR": str(flights_dir)}
        streams = Streams(deployment.env)
        old = [deployment.start("serve", "--only", THREE) for _ in range(2)]
        service, turn, in_call = list(old), itertools.count(), threading.Lock()
        done = threading.Event()

        def call():
            with in_call:
                streams.call(service[next(turn) % len(service)].url)

        def arrived():
            return {json.loads(r.body)["payload"]["after"]["id"] for r in list(receiver.delivered)}

        def progress():
            counts = (len(arrived()), streams.countries(), len(list(flights_dir.glob("Flight-*"))))
            return time.monotonic(), counts

        def repeat(action):
            results = []
            while not done.wait(0.1):
                results.append(action())
            return results

        loads = [pool.submit(repeat, each) for each in (streams.order, call, streams.fly)]
        try:
            eventually(lambda: all(progress()[1]))
            watch = pool.submit(repeat, progress)
            for replica in old:
                service.append(deployment.start("serve", "--only", THREE))
                with in_call:  # the pause before SIGTERM lets the Service forget the pod
                    service.remove(replica)
                assert replica.stop() == 0
            # Each stream has moved over once a record made after the last stop has come through.
            order, flight = streams.order(), streams.fly()
            eventually(lambda: order in arrived() and flight.exists(), timeout=100)
        finally:
            done.set()
        orders, calls, flights = (load.result() for load in loads)

        eventually(lambda: arrived() == {*orders, order})
        eventually(lambda: all(file.exists() for file in flights))
        eventually(lambda: streams.countries() >= len(calls))
        assert streams.countries() == len(calls)
        assert not streams.sql("SELECT FROM datastreams_parked")
    return {name: _longest_halt(watch.result(), at) for at, name in enumerate(THREE.split(","))}


def _longest_halt(samples, column):
    runs = itertools.groupby(samples, key=lambda sample: sample[1][column])
    moves = [next(run)[0] for _, run in runs] + [samples[-1][0]]
    return max(later - earlier for earlier, later in itertools.pairwise(moves))
