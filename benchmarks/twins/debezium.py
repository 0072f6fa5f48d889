"""Debezium alone, with a capture's JVM and options. It makes each change's JSON and drops it."""

import os
from typing import Any

import django
from psycopg.conninfo import conninfo_to_dict


def main() -> None:
    django.setup()
    from datastreams.sources.capture import java, options

    def count(records: Any, committer: Any) -> None:
        if size := records.size():
            committer.markProcessed(records.get(size - 1))
            committer.markBatchFinished()
            print(size, "changes", flush=True)

    database = conninfo_to_dict(os.environ["DATABASE_URL"])
    settings = {
        **options._TUNING,
        **options._REQUIRED,
        **{f"database.{name}": value for name, value in database.items()},
        **dict.fromkeys(("name", "topic.prefix", "slot.name"), database["dbname"]),
        "database.hostname": database["host"],
        "publication.autocreate.mode": "filtered",
        "table.include.list": "public.order_product",
        "snapshot.mode": "no_data",
    }
    java.start()
    properties = java.named("java.util.Properties")()
    for name, value in settings.items():
        properties.setProperty(name, str(value))
    engine = "io.debezium.engine.DebeziumEngine"
    consumer = java.implement(f"{engine}$ChangeConsumer", handleBatch=count)
    builder = java.named(engine).create(java.named("io.debezium.engine.format.Json"))
    builder.using(properties).notifying(consumer).build().run()


if __name__ == "__main__":
    main()
