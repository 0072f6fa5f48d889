# /// script
# requires-python = "==3.14.*"  # the newest for which its dependencies have builds
# dependencies = ["quixstreams[avro,postgresql]>=3.28.1"]
# ///
"""Runs the pipeline that the first argument names, on Quix Streams."""

import json
import os
import sys
import time
import uuid
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

from quixstreams import Application
from quixstreams.models import TopicConfig
from quixstreams.models.serializers.avro import AvroDeserializer
from quixstreams.sinks.community.postgresql import PostgreSQLSink

PREFIX = os.environ["DATASTREAMS_PREFIX"]
WINDOW, GRACE = 20 * 60_000, 15 * 60_000


def application(**options):
    return Application(
        broker_address=os.environ["KAFKA_BOOTSTRAP_SERVERS"],
        consumer_group=f"{PREFIX}quix",
        auto_offset_reset="earliest",
        loglevel="WARNING",
        consumer_extra_config={"isolation.level": "read_committed", "fetch.queue.backoff.ms": 5},
        producer_extra_config={"compression.type": "lz4", "linger.ms": 100},
        **{"processing_guarantee": "exactly-once", "commit_interval": 1, **options},
    )


def topic(app, name, **options):
    return app.topic(PREFIX + name, config=TopicConfig(6, 1), **options)


def purchases(app, name):
    def purchase_time(purchase, *_):
        return round(datetime.fromisoformat(purchase["purchaseDate"]).timestamp() * 1000)

    return app.dataframe(topic(app, name, timestamp_extractor=purchase_time))


def total(purchase):
    return Decimal(str(purchase["price"])) * purchase["quantity"]


def mask(purchase):
    digits = purchase["cardNumber"].replace("-", "").replace(" ", "")
    return purchase | {"cardNumber": f"xxxx-xxxx-xxxx-{digits[-4:]}"}


def pattern(purchase):
    return {
        "zipCode": purchase["zipCode"],
        "item": purchase["itemPurchased"],
        "date": purchase["purchaseDate"],
    }


def reward(purchase, state):
    amount = total(purchase)
    points = state.get("points", 0) + int(amount)
    state.set("points", points)
    return {
        "customerName": f"{purchase['lastName']},{purchase['firstName']}",
        "purchaseTotal": float(amount),
        "currentRewardPoints": int(amount),
        "totalRewardPoints": points,
    }


def correlated(computer, bag):
    return {
        "customerName": f"{computer['firstName']} {computer['lastName']}",
        "itemsPurchased": [computer["itemPurchased"], bag["itemPurchased"]],
        "totalAmount": float(total(computer) + total(bag)),
        "firstPurchaseTime": computer["purchaseDate"],
        "secondPurchaseTime": bag["purchaseDate"],
    }


def correlate(purchase, key, timestamp, headers, state):
    """Quix cannot join a topic with itself, and this is faster than two more repartitions."""
    is_computer = "Computer" in purchase["itemPurchased"]
    if not is_computer and "Bag" not in purchase["itemPurchased"]:
        return []
    recent = [seen for seen in state.get("recent", []) if seen[0] >= timestamp - WINDOW - GRACE]
    state.set("recent", [*recent, (timestamp, is_computer, purchase)])
    return [
        correlated(purchase, other) if is_computer else correlated(other, purchase)
        for at, was_computer, other in recent
        if was_computer != is_computer and abs(timestamp - at) <= WINDOW
    ]


def payments():
    app = application()
    masked = purchases(app, "transaction").apply(mask)
    masked.to_topic(topic(app, "transactions"))
    masked.apply(pattern).to_topic(topic(app, "patterns"))
    by_customer = masked.group_by("customerId", key_serializer="str", key_deserializer="bytes")
    by_customer.apply(reward, stateful=True).to_topic(topic(app, "rewards"))
    pairs = by_customer.apply(correlate, stateful=True, expand=True, metadata=True)
    pairs.to_topic(topic(app, "correlated-transactions"))
    app.run()


def windowed_join():
    app = application()
    pairs = purchases(app, "computers").join_interval(
        purchases(app, "bags"),
        on_merge=correlated,
        backward_ms=WINDOW,
        forward_ms=WINDOW,
        grace_ms=timedelta(milliseconds=WINDOW + GRACE),
    )
    pairs.to_topic(topic(app, "correlated-transactions"))
    app.run()


def avro(schema):
    def as_event(quote):
        return {
            "uuid": str(uuid.uuid4()),
            "type": "Quote",
            "event_time": quote["time"],
            "ingest_time": time.time_ns() // 10**6,
            "values": quote | {"date": quote["date"].isoformat()},
        }

    app = application()
    reader = AvroDeserializer(json.loads(Path(schema).read_text()))
    quotes = app.dataframe(topic(app, "quotes", value_deserializer=reader))
    quotes.apply(as_event).to_topic(topic(app, "quote-events"))
    app.run()


def table(checkpoint):
    # Its sinks are at least once; the upsert makes a repeat harmless.
    app = application(
        processing_guarantee="at-least-once", commit_interval=5, commit_every=int(checkpoint)
    )
    sink = PostgreSQLSink(
        *(os.environ[f"PG{name}"] for name in ("HOST", "PORT", "DATABASE", "USER", "PASSWORD")),
        table_name="country",
        schema_auto_update=False,
        primary_key_columns="id",
        upsert_on_primary_key=True,
        include_metadata=False,
    )
    app.dataframe(topic(app, "country-topic")).sink(sink)
    app.run()


if __name__ == "__main__":
    pipelines = {"payments": payments, "windowed-join": windowed_join, "avro": avro, "table": table}
    pipelines[sys.argv[1]](*sys.argv[2:])
