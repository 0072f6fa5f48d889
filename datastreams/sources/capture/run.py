"""Take the lock, prepare the database, backfill, stream.

Any failure ends all of it. The next run starts from the slot, which is the one way to recover.
"""

import contextlib
import threading

import psycopg

from datastreams.errors import Unavailable
from datastreams.sources.capture import java
from datastreams.sources.capture.backfill import backfill
from datastreams.sources.capture.database import Database
from datastreams.sources.capture.engine import warm_up
from datastreams.sources.capture.source import CaptureSource
from datastreams.sources.capture.stream import stream
from datastreams.sources.capture.tenure import Stopping, Tenure
from datastreams.sources.capture.writer import Writer


def run(source: CaptureSource, stop: threading.Event) -> None:
    java.path()  # raises here, where it is reported, if there is no Java
    threading.Thread(target=warm_up, name="java-start", daemon=False).start()
    try:
        with contextlib.suppress(Stopping), Database(source.alias) as database:
            tenure = Tenure(source, database, stop)
            tenure.take_lock()
            while not stop.is_set():
                tables = tenure.prepare()
                with Writer(database.name, tenure.waiting_for_kafka) as writer:
                    if due := [each for each in tables if each.memory.backfill]:
                        backfill(tenure, due, writer)
                    stream(tenure, tables, writer)
    except psycopg.OperationalError as error:
        raise Unavailable(f"The database is unavailable: {str(error).splitlines()[0]}") from error
