"""The private PostgreSQL and Kafka of `dev` and the tests. Needs no Docker and no root."""

from datastreams.devstack.kafka import Kafka
from datastreams.devstack.postgres import Postgres
from datastreams.devstack.stack import Stack

__all__ = ["Kafka", "Postgres", "Stack"]
