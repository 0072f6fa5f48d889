"""The least that a hand-written consumer would do: it decodes nothing, and parks nothing.

python -m benchmarks.twins.bare files TOPIC FOLDER THREADS
python -m benchmarks.twins.bare search TOPIC URL
"""

import http.client
import json
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from confluent_kafka import Consumer


def batches(topic: str) -> Iterator[list[Any]]:
    """Each batch is committed when the next is asked for."""
    options = {
        "bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"],
        "group.id": topic,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "fetch.queue.backoff.ms": 5,
    }
    consumer = Consumer(options)
    consumer.subscribe([topic])
    while True:
        if messages := consumer.consume(1000, 0.02):
            yield messages
            consumer.commit(asynchronous=True)


def files(topic: str, path: str, threads: str) -> None:
    """As durable as `FileSink`: each file is synced and renamed, and then the folder is synced."""
    folder = os.open(path, os.O_RDONLY)

    def write(messages: list[Any]) -> None:
        for message in messages:
            name = b"Flight-" + message.key()
            file = os.open(b"." + name, os.O_WRONLY | os.O_CREAT, 0o666, dir_fd=folder)
            os.write(file, message.value())
            os.fsync(file)
            os.close(file)
            os.replace(b"." + name, name, src_dir_fd=folder, dst_dir_fd=folder)

    count = int(threads)
    with ThreadPoolExecutor(count) as pool:
        for messages in batches(topic):
            list(pool.map(write, (messages[start::count] for start in range(count))))
            os.fsync(folder)


def search(topic: str, url: str) -> None:
    server = http.client.HTTPConnection(url.removeprefix("http://"))
    for messages in batches(topic):
        body = b"".join(b'{"index":{"_id":"%b"}}\n%b\n' % (m.key(), m.value()) for m in messages)
        headers = {"Content-Type": "application/x-ndjson"}
        server.request("POST", f"/{topic}/_bulk?filter_path=errors", body, headers)
        if json.load(server.getresponse())["errors"]:
            sys.exit("A document was refused.")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
