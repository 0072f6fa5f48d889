"""The PostgreSQL and Kafka that one run of pytest shares among all of its workers."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import psycopg

from datastreams.devstack import Kafka, Stack

AUTH = ("tester", "test-password")
SETTINGS = (
    *("ADMIN", "DATABASE_", "DATASTREAMS", "EMAIL_", "FLIGHTS_", "KAFKA_", "OPEN_PATHS"),
    *("REST_", "RETAIL_", "SCHEMA_", "SEARCH_", "SOAP_"),
)
KAFKA_SETTINGS = {"log.index.size.max.bytes": "262144"}


class Services:
    """Names the services in the environment at once, but starts them only when asked."""

    def __init__(self, **options):
        self._directory = Path(tempfile.mkdtemp(prefix="datastreams-tests-"))
        defaults = {"postgres": {"fsync": "off"}, "kafka": KAFKA_SETTINGS}
        self._stack = Stack(self._directory, **defaults | options)
        self._started = False
        # A developer's shell may name real systems, which no test may touch.
        for name in list(os.environ):
            if name.startswith(SETTINGS) and name != "DATASTREAMS_CACHE":
                del os.environ[name]
        os.environ.update(
            self._stack.environment(),
            DJANGO_SETTINGS_MODULE="sourcesink.settings",
            SECRET_KEY="a key for tests only",
            API_USERNAME=AUTH[0],
            API_PASSWORD=AUTH[1],
            DATASTREAMS=json.dumps({"CONSUMER": {"session.timeout.ms": 6000}}),
        )

    def start(self):
        if not self._started:
            self._stack.__enter__()
            self._started = True

    def stop(self):
        self._stack.kafka.stop(patience=0)
        self._stack.__exit__()
        shutil.rmtree(self._directory)


class OwnKafka(Kafka):
    """A broker that a test may stop. Its `start` waits until it is ready."""

    def __init__(self, directory):
        super().__init__(directory, KAFKA_SETTINGS)

    def start(self):
        super().start()
        self.wait()


def database_url(name):
    return f"{os.environ['DATABASE_URL'].rpartition('/')[0]}/{name}"


def connect(name="postgres", **options):
    return psycopg.connect(database_url(name), **{"autocommit": True, **options})
