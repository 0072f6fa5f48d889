"""How `Topic.publish` gets an encoded record to Kafka."""

from django.db import connections

from datastreams.errors import PublishError
from datastreams.kafka.sending import Outgoing, send


def publish(record: Outgoing) -> None:
    if any(database.in_atomic_block for database in connections.all(initialized_only=True)):
        raise PublishError("publish() inside atomic() could announce what is then rolled back.")
    send([record])
