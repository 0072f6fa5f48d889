"""Writes and reads raw records, around the product's own formats."""

import time
import uuid

from confluent_kafka import KafkaError, TopicPartition

from datastreams.kafka import clients, cluster
from datastreams.kafka.sending import Outgoing, send


def produce(topic, records):
    """Each record is (key, value) or (key, value, headers)."""
    cluster.ensure(topic, None, {})
    send([Outgoing(topic, *record) for record in records])


def read(topic):
    """Return every committed record so far, in order within each partition."""
    info = cluster.describe(topic)
    if info is None:
        return []
    starts = cluster.offsets(topic, range(info.partitions), "earliest")
    consumer = clients.consumer(uuid.uuid4().hex, {"fetch.wait.max.ms": 10})
    consumer.assign([TopicPartition(topic, number, start) for number, start in starts.items()])
    records, deadline = [], time.monotonic() + 60
    try:
        while starts:
            assert time.monotonic() < deadline, f"{topic} could not be read to its end"
            if (message := consumer.poll(0.5)) is None:
                continue
            if message.error() is None:
                records.append(message)
            else:
                assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                starts.pop(message.partition(), None)
    finally:
        consumer.close()
    return records
