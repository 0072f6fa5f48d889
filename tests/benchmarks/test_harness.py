"""The benchmarks' own checks and arithmetic. Nothing here is timed."""

import contextlib
import http.client
import json
import socket
from xml.etree import ElementTree

import pytest

from benchmarks.harness import OURS, at_least, at_most, report
from benchmarks.harness.measuring import WrongResult
from benchmarks.harness.receiver import Receiver
from benchmarks.harness.rows import Benchmark, discover
from benchmarks.rest import check_arrivals


@pytest.fixture
def receiver():
    with contextlib.closing(Receiver(0, rb"n=(\d+)")) as receiver:
        yield receiver


def post(receiver, numbers):
    with contextlib.closing(http.client.HTTPConnection(receiver.url.removeprefix("http://"))) as to:
        for number in numbers:
            to.request("POST", "/", f"n={number}")
            assert to.getresponse().read() == b""


def test_keys_may_overtake_each_other(receiver):
    post(receiver, [1, 0, 3, 2])
    check_arrivals(receiver, 4, keys=2)


@pytest.mark.parametrize("numbers", [[2, 1, 0, 3], [0, 1, 2], [0, 1, 2, 2], [0, 1, 2, "x"]])
def test_a_run_that_reorders_loses_repeats_or_garbles_does_not_count(receiver, numbers):
    post(receiver, numbers)
    with pytest.raises(WrongResult):
        check_arrivals(receiver, 4, keys=2)


def test_the_receiver_waits_for_the_whole_of_a_long_body(receiver):
    body = b"x" * 2_000_000 + b"n=7"
    with socket.create_connection(("127.0.0.1", int(receiver.url.rpartition(":")[2]))) as client:
        client.sendall(b"POST / HTTP/1.1\r\ncontent-length: %d\r\nA: b\r\n\r\n" % len(body) + body)
        assert client.recv(100).startswith(b"HTTP/1.1 200")
    assert [number for number, _ in receiver.arrivals()] == [7]
    assert receiver.samples() == [body]


def test_every_target_and_share_names_a_side():
    for row in discover().values():
        named = {*row.shares, *(name for t in row.targets for name in (t.of, t.side) if name)}
        assert named <= set(row.sides), row.name


def test_the_page_shows_medians_and_misses_and_keeps_its_prose(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "SAVED", tmp_path / "results.json")
    monkeypatch.setattr(report, "PAGE", page := tmp_path / "performance.md")
    page.write_text("A\n<!-- targets -->\nold\n<!-- end -->\nB\n<!-- figures -->\n<!-- end -->\nC")
    targets = [at_least("rate", 2, of="peer"), at_most("memory", 50), at_most("p99", 1)]
    row = Benchmark("work", "This & that", 10, {OURS: dict, "peer": dict}, targets, {})
    runs = [{"rate": rate, "memory": 60} for rate in (900, 100, 300)]
    report.save("work", {OURS: report.measured(10) | {"runs": runs}})
    report.save("work", {"peer": report.measured(5) | {"runs": [{"rate": 120}]}})

    report.write_page({"work": row})

    text = page.read_text().replace("\N{MULTIPLICATION SIGN}", "x")
    assert "| This & that | Records/s ≥ 2 x peer | 2.5 x | yes |" in text
    assert "| Peak MB ≤ 50 | 60 | **no** |" in text
    assert "| p99 ms ≤ 1 | not measured |" in text
    assert "| `work` | Datastreams | 10 | 3 | 300 |" in text
    assert [line for line in text.splitlines() if line in ("A", "B", "C", "old")] == ["A", "B", "C"]
    assert "2.5" in "".join(ElementTree.parse(page.with_suffix(".svg")).getroot().itertext())
    assert set(json.loads(report.SAVED.read_text())["work"]) == {OURS, "peer"}
