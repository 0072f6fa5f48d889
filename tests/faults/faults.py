"""Each fault is a context: it strikes on entry and is mended on exit."""

import contextlib
import random
import shutil
import signal
import threading
import time
from typing import NamedTuple

from datastreams.devstack import Kafka
from tests.faults.world import together
from tests.support.receiver import HANG_UP


class Kind(NamedTuple):
    #: Faults with different targets overlap; those with the same one take turns.
    target: str
    seconds: tuple[float, float]
    strike: object


KINDS = {}


def fault(target, shortest, longest):
    def register(function):
        name = function.__name__.replace("_", "-")
        KINDS[name] = Kind(target, (shortest, longest), contextlib.contextmanager(function))
        return function

    return register


def _remove(world, chance, end):
    replica = chance.choice(world.replicas)
    world.replicas.remove(replica)
    end(replica)
    return replica


def _kill(replica):
    replica.kill()


def _terminate(replica):
    replica.stop()
    replica.signal(signal.SIGKILL)


@fault("replica", 1, 8)
def kill(world, chance):
    _remove(world, chance, _kill)
    yield
    world.add_replica()


@fault("replica", 1, 5)
def terminate(world, chance):
    _remove(world, chance, _terminate)
    yield
    world.add_replica()


@fault("replica", 14, 20)
def freeze(world, chance):
    """For longer than the consumers' session of 10 seconds."""
    replica, since = chance.choice(world.replicas), time.monotonic()
    replica.signal(signal.SIGSTOP)
    yield
    world.freezes.append((replica.name, since, time.monotonic()))
    replica.signal(signal.SIGCONT)


@fault("replica", 3, 6)
def join_or_leave(world, chance):
    if len(world.replicas) < 3:
        world.add_replica()
    else:
        _remove(world, chance, _terminate)
    yield


@fault("replica", 1, 4)
def wipe_state(world, chance):
    replica = _remove(world, chance, _kill)
    shutil.rmtree(world.disk_outside / replica.folder, ignore_errors=True)
    yield
    world.add_replica()


@fault("kafka", 3, 14)
def kill_broker(world, chance):
    broker = chance.choice(world.brokers)
    broker.stop(patience=0)
    yield
    broker.start()
    broker.wait()


@fault("kafka", 1, 5)
def restart_brokers(world, chance):
    together(lambda broker: broker.stop(patience=0), world.brokers)
    yield
    together(Kafka.start, world.brokers)
    together(Kafka.wait, world.brokers)


@fault("postgres", 1, 10)
def restart_postgres(world, chance):
    world.postgres.stop()
    yield
    world.postgres.start()
    world.postgres.wait()


@fault("postgres", 1, 10)
def crash_postgres(world, chance):
    world.crash_postgres()
    yield
    world.postgres.start()
    world.postgres.wait()


@fault("disk", 4, 12)
def fill_disk(world, chance):
    """The disk of the state folders and the flights' files."""
    assert world.enter, "Only the test's own small disk may be filled."
    filler = world.disk_outside / "filler"
    with filler.open("wb", buffering=0) as file, contextlib.suppress(OSError):
        while True:
            file.write(bytes(2**20))
    yield
    filler.unlink()


@contextlib.contextmanager
def _answering(world, respond):
    """`respond` is given the receiver's usual way to answer, and a request."""
    usual = world.receiver.respond
    world.receiver.respond = lambda request: respond(usual, request)
    yield
    world.receiver.respond = usual


@fault("receiver", 3, 12)
def receiver_hangs(world, chance):
    """It takes the call, and drops the connection when the fault ends."""

    def hang(usual, request):
        usual(request)
        mended.wait()
        return HANG_UP

    mended = threading.Event()
    with _answering(world, hang):
        yield
    mended.set()


@fault("receiver", 3, 10)
def receiver_resets(world, chance):
    """It takes half of the calls, and answers none."""

    def reset(usual, request):
        if chance.random() < 0.5:
            usual(request)
        return HANG_UP

    with _answering(world, reset):
        yield


@fault("receiver", 3, 10)
def receiver_fails(world, chance):
    with _answering(world, lambda usual, request: chance.choice((429, 502, 503))):
        yield


@fault("receiver", 3, 10)
def receiver_stops(world, chance):
    world.receiver.stop()
    yield
    world.receiver.start()


class Fault(NamedTuple):
    at: float
    kind: str
    seconds: float
    #: For the choices that it makes, such as which replica.
    seed: int


#: What brings out a broken runtime: a kill while records are waiting for the receiver.
KILL_IN_AN_OUTAGE = [Fault(3, "receiver-fails", 7, 0), Fault(9, "kill", 1, 0)]


def schedule(seed, kinds):
    """Yield faults without end. The kinds are dealt like cards, so each comes up in turn."""
    chance, at, free_at = random.Random(seed), 3.0, {}
    deck = []
    while True:
        if len(deck) < len(kinds) / 3:
            deck += chance.sample(kinds, len(kinds))
        kind = min(deck, key=lambda name: max(at, free_at.get(KINDS[name].target, 0)))
        deck.remove(kind)
        target, seconds = KINDS[kind].target, chance.uniform(*KINDS[kind].seconds)
        at = max(at, free_at.get(target, 0))
        # What was struck needs a moment to come back, or the next fault would find nothing.
        free_at[target] = at + seconds + (15 if target == "kafka" else 5)
        yield Fault(round(at, 1), kind, round(seconds, 1), chance.getrandbits(32))
        at += chance.uniform(1, 7)
