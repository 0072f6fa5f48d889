"""Makes every Kafka client, so that the `KAFKA` setting reaches them all."""

import logging
from typing import Any

from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import AdminClient
from django.core.exceptions import ImproperlyConfigured

from datastreams.conf import conf
from datastreams.kafka.once import PerProcess

#: Room beside a record of the largest size for batch framing and a dead letter's headers.
OVERHEAD_BYTES = 64 * 1024

logger = logging.getLogger("datastreams.kafka")


def check_address() -> None:
    if not (conf().kafka_bootstrap_servers or conf().kafka.get("bootstrap.servers")):
        raise ImproperlyConfigured("KAFKA_BOOTSTRAP_SERVERS is not set.")


def _options(*layers: dict[str, Any]) -> dict[str, Any]:
    check_address()
    options: dict[str, Any] = {
        "bootstrap.servers": conf().kafka_bootstrap_servers,
        "client.id": "datastreams",
        "allow.auto.create.topics": False,
        "reconnect.backoff.max.ms": 2000,
        "socket.keepalive.enable": True,
        "socket.nagle.disable": True,
        "enable.metrics.push": False,
        "logger": logger,
        # Stages say in their own words that Kafka is down; the client would say it per attempt.
        "log_level": 2,
    }
    for layer in layers:
        options |= layer
    return options


def producer(options: dict[str, Any] | None = None) -> Producer:
    """Return a new producer that keeps order and places keys as Java's client does."""
    defaults = {
        "enable.idempotence": True,
        "partitioner": "murmur2_random",
        "compression.type": "lz4",
        "linger.ms": 1,
        "message.max.bytes": conf().max_record_bytes + OVERHEAD_BYTES,
        "queue.buffering.max.kbytes": (2 * conf().max_record_bytes + OVERHEAD_BYTES) // 1024,
        # Consumers inflate whole batches, so small ones keep their memory bounded.
        "batch.size": 256 * 1024,
    }
    return Producer(_options(defaults, conf().kafka, conf().producer, options or {}))


def consumer(group: str, options: dict[str, Any] | None = None) -> Consumer:
    """Return a new consumer that commits nothing and skips nothing by itself."""
    defaults = {
        "session.timeout.ms": 10_000,
        "heartbeat.interval.ms": 1000,
        "queued.max.messages.kbytes": 4096,
        "max.partition.fetch.bytes": 256 * 1024,
        "fetch.queue.backoff.ms": 5,
    }
    required = {
        "group.id": conf().prefix + group,
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "error",
        "isolation.level": "read_committed",
    }
    return Consumer(_options(defaults, conf().kafka, conf().consumer, required, options or {}))


@PerProcess
def admin() -> AdminClient:
    """Return the process's admin client, which any thread may use."""
    return AdminClient(_options(conf().kafka))
