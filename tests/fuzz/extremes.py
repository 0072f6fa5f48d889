"""Feeds extreme inputs to every format and endpoint, under caps, and prints what became of each.

It is a process of its own, since a cap cannot be lifted and an overflowing stack ends a process.
"""

import json
import resource
import signal
import threading
from pathlib import Path

import django
from django.test import Client

#: Beyond what the process has before the first input.
MEMORY_BYTES = 512 * 2**20
#: Of CPU, for each input. Past it the kernel ends the process.
SECONDS = 5
RECORD_BYTES = 8 * 2**20
BODY_BYTES = 2_621_440


def _nested(opening, closing, size):
    depth = size // len(opening + closing)
    return opening * depth + closing * depth


def json_values(size):
    """Each takes the place of one value in a good input, and nearly fills `size`."""
    size -= 4096
    return {
        "nested arrays": _nested(b"[", b"]", size),
        "nested objects": _nested(b'{"a":[', b"]}", size),
        "many values": b"[" + b"{}," * (size // 3) + b"{}]",
        "a long number": b"9" * size,
        "a long text": b'"' + b"9" * size + b'"',
        "a vast exponent": b'"1E999999999"',
    }


def _in_each_place(good, values):
    for field in ("price", "took", "extra", "ratio", "number", "total", "op", "count"):
        marker = b'"%s":' % field.encode()
        if marker in good:
            for name, value in values.items():
                # The good value stays, under another name.
                yield f"{name} in {field}", good.replace(marker, marker + value + b',"was":', 1)


def records(good):
    yield "zeros", bytes(RECORD_BYTES)
    yield "ones", b"\xff" * RECORD_BYTES
    yield "digits", b"9" * RECORD_BYTES
    if good.startswith(b"{"):
        yield from _in_each_place(good, json_values(RECORD_BYTES))
    elif b"\xa6values" in good:  # MessagePack
        head = good.partition(b"\xa6values")[0] + b"\xa6values\x81\xa1a"
        yield "nested arrays", head + b"\x91" * (RECORD_BYTES - 4096)
        yield "a false count", head + b"\xdd\xff\xff\xff\xff"
        yield "nested false counts", head + b"\xdd\x00\x40\x00\x00" * 1000 + bytes(2**22)


def bodies(good):
    yield "too large", good + b" " * BODY_BYTES
    if good.startswith(b"{"):
        yield from _in_each_place(good, json_values(BODY_BYTES))
        return
    size = BODY_BYTES - 4096
    entities = b"".join(b'<!ENTITY e%d "%s">' % (n + 1, b"&e%d;" % n * 10) for n in range(12))
    yield "entities", b'<!DOCTYPE a [<!ENTITY e0 "x">%s]><a>&e12;</a>' % entities
    head, _, rest = good.partition(b"</")
    for name, part in {
        "nested elements": _nested(b"<a>", b"</a>", size),
        "many elements": b"<a/>" * (size // 4),
        "many attributes": b"<a %s/>" % b" ".join(b'a%d=""' % n for n in range(size // 12)),
        "many namespaces": b"<a %s/>" % b" ".join(b'xmlns:a%d="u"' % n for n in range(size // 20)),
    }.items():
        yield name, head + part + b"</" + rest


def attempt(subject, name, outcome):
    print(json.dumps([subject, name, "ended the process"]), flush=True)
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    print(json.dumps([subject, name, outcome()]), flush=True)


def feed_all():
    from tests.fuzz.samples import CREDENTIALS, FORMATS, POSTS, is_client_error

    client = Client(headers=CREDENTIALS | {"Host": "localhost"}, raise_request_exception=False)
    client.get("/health/live")
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + MEMORY_BYTES,) * 2)

    def decode():
        try:
            format.decode(data)
        except MemoryError:
            return "ran out of memory"
        except Exception:
            return "refused"
        return "taken"

    def post():
        response = client.generic("POST", path, data, content_type)
        if response.status_code == 200:
            return "taken"
        return "refused" if is_client_error(response) else f"answered {response.status_code}"

    for subject, (format, good) in FORMATS.items():  # noqa: B007
        for name, data in records(good):  # noqa: B007
            attempt(subject, name, decode)
    for path, (content_type, good) in POSTS.items():  # noqa: B007
        for name, data in bodies(good):  # noqa: B007
            attempt(path, name, post)
    format, good = FORMATS["Debezium"]
    data = good.replace(b"1.5S", b"1E999990S")
    attempt("Debezium", "a vast interval", decode)


if __name__ == "__main__":
    django.setup()
    # Stages and requests have threads, whose stacks differ from the main one's.
    thread = threading.Thread(target=feed_all)
    thread.start()
    thread.join()
