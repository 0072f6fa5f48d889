"""What every workload has: a steady input, a record of the output, and a verdict on the two."""

import contextlib
import random
import threading
import uuid

import psycopg
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

TICK = 0.25


class Workload:
    #: The pipelines that it needs.
    pipelines = ()
    #: Inputs a second, unless the trial says otherwise.
    rate = 0

    def __init__(self, world, seed):
        self.world, self.app = world, world.app
        self.chance = random.Random(f"{seed} {type(self).__name__}")
        self.acknowledged = 0
        self._connection = None

    def send(self, count):
        """Make so many inputs. It may block, or raise `psycopg.OperationalError`."""
        raise NotImplementedError

    def flush(self):
        """Return once no input is on its way in."""

    def treat(self, letter):
        """Return "discard", "replay" or the corrected value; None if the letter is no poison."""

    def missing(self):
        """Yield what has not come out yet. Once the time is up, each is a violation."""
        raise NotImplementedError

    def violations(self):
        """Yield what no waiting can mend."""
        return ()

    def execute(self, query, params=None):
        """On the connection of the thread that sends."""
        if self._connection is None or self._connection.closed:
            self._connection = self.app.connect(connect_timeout=5)
        return self._connection.execute(query, params)

    def keep_sending(self, stop):
        while not stop.wait(TICK):
            with contextlib.suppress(psycopg.OperationalError):
                self.send(max(1, round(self.rate * TICK)))
        self.flush()


def _client(app, options):
    return {"bootstrap.servers": app.env["KAFKA_BOOTSTRAP_SERVERS"], "log_level": 0, **options}


class Feed:
    """A producer that never gives up, so that all it is given is in the topic once."""

    def __init__(self, app, topic):
        self._topic, self._errors = app.prefix + topic, []
        options = {
            "enable.idempotence": True,
            "message.timeout.ms": 0,
            "reconnect.backoff.max.ms": 1000,
            "queue.buffering.max.messages": 0,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: self._errors.append(error),
        }
        self._producer = Producer(_client(app, options))

    def add(self, key, value):
        self._producer.produce(self._topic, value, key)

    def flush(self):
        assert not self._producer.flush(120), f"Kafka has not taken the input of {self._topic}."
        assert not self._errors, self._errors[0]


class Tail(threading.Thread):
    """Hands each committed record of some topics to its topic's function, as it comes."""

    def __init__(self, world, readers):
        super().__init__(daemon=True)
        self._readers = {world.app.prefix + topic: read for topic, read in readers.items()}
        options = {
            "group.id": uuid.uuid4().hex,
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "auto.offset.reset": "error",
            "reconnect.backoff.max.ms": 1000,
            "fetch.min.bytes": 2**20,
        }
        self._consumer = Consumer(_client(world.app, options))
        topics = self._consumer.list_topics(timeout=60).topics
        self._consumer.assign(
            [
                TopicPartition(topic, number, OFFSET_BEGINNING)
                for topic in self._readers
                for number in topics[topic].partitions
            ]
        )
        self._over = threading.Event()
        self.start()
        world.callback(self.join)
        world.callback(self._over.set)

    def run(self):
        while not self._over.is_set():
            for message in self._consumer.consume(5000, TICK):
                if message.error() is None:
                    self._readers[message.topic()](message.key(), message.value())
        self._consumer.close()
