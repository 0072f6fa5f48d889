import errno
import os
import threading
from decimal import Decimal
from pathlib import Path
from urllib.parse import unquote

import pytest
from django.core.exceptions import ImproperlyConfigured
from hypothesis import example, given, settings
from hypothesis import strategies as st

from datastreams import Reject, Unavailable
from datastreams.formats import TEXT
from datastreams.sinks import FileSink, Setting
from tests.connectors.support import opened, record


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_writes_overwrites_and_deletes(tmp_path):
    folder = tmp_path / "not" / "there"
    sink = opened(FileSink(folder, name="{}.json".format))
    assert sink.send_batch([record("a", 1), record("b", b"\0"), record("Zürich 1", b"")]) == {}
    changes = [record("a", {"price": Decimal("1.50")}), record("b", None), record("c", None)]
    assert sink.send_batch(changes) == {}
    assert files(folder) == {"a.json": b'{"price":1.50}', "Zürich 1.json": b""}


def test_a_format_and_keys_that_are_not_text(tmp_path):
    sink = opened(FileSink(tmp_path, format=TEXT))
    sink.send_batch([record({"id": 7}, "é"), record((1, 2), "x")])
    assert files(tmp_path) == {"7": "é".encode(), "[1,2]": b"x"}


@settings(max_examples=30)
@given(st.sets(st.text(min_size=1, max_size=30) | st.text("./%2EFf\\\0", min_size=1, max_size=6)))
@example({"..", ".", "../x", "a/b", "a%2Fb", "%2E.", ".datastreams-partial-0", "a\0b"})
def test_no_key_leaves_the_folder_or_takes_anothers_file(tmp_path_factory, keys):
    parent = tmp_path_factory.mktemp("keys")
    sink = opened(FileSink(parent / "in"))
    assert sink.send_batch([record(key, key.encode()) for key in keys]) == {}
    sink.open()
    assert list(parent.iterdir()) == [parent / "in"]
    written = files(parent / "in")
    assert {unquote(name): data.decode() for name, data in written.items()} == {k: k for k in keys}


def test_a_link_in_the_folder_is_replaced_not_followed(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "outside").write_text("mine")
    (tmp_path / "in/a").symlink_to(tmp_path / "outside")
    opened(FileSink(tmp_path / "in")).send_batch([record("a", 1)])
    assert ((tmp_path / "outside").read_text(), (tmp_path / "in/a").read_text()) == ("mine", "1")


def test_a_record_that_cannot_be_a_file_costs_only_itself(tmp_path):
    (tmp_path / "folder").mkdir()
    keys = [None, "", "x" * 300, "folder", "good"]
    errors = opened(FileSink(tmp_path)).send_batch([record(key, 1) for key in keys])
    assert {index: type(error) for index, error in errors.items()} == dict.fromkeys(
        range(4), Reject
    )
    assert "too long" in str(errors[2])
    assert {path.name for path in tmp_path.iterdir()} == {"folder", "good"}


def test_a_full_disk_is_an_outage_that_keeps_the_old_file(tmp_path, monkeypatch):
    sink = opened(FileSink(tmp_path))
    sink.send_batch([record("hush", 1)])

    def full(file):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "hush")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Unavailable, match="No space left") as raised:
        sink.send_batch([record("hush", 2)])
    assert "hush" not in str(raised.value)
    assert files(tmp_path) == {"hush": b"1"}


def test_a_folder_that_cannot_be_made_is_an_outage(tmp_path):
    (tmp_path / "file").touch()
    sink = opened(FileSink(tmp_path / "file/in"))
    with pytest.raises(Unavailable, match="Not a directory"):
        sink.send_batch([record("a", 1)])
    (tmp_path / "file").unlink()
    assert sink.send_batch([record("a", 1)]) == {}


def test_data_is_on_disk_before_its_name_and_the_name_before_success(tmp_path, monkeypatch):
    synced, fsync = [], os.fsync

    def watch(file):
        synced.append((os.fstat(file).st_ino, (tmp_path / "in/a").exists()))
        fsync(file)

    monkeypatch.setattr(os, "fsync", watch)
    opened(FileSink(tmp_path / "in")).send_batch([record("a", 1)])
    parent, file, folder = (Path(tmp_path, name).stat().st_ino for name in ("", "in/a", "in"))
    assert synced == [(parent, False), (file, False), (folder, True)]


def test_a_reader_never_sees_half_a_file(tmp_path):
    sink, versions = opened(FileSink(tmp_path)), [b"a" * 300_000, b"b" * 200_000]
    sink.send_batch([record("f", versions[0])])
    batch = [record("f", versions[n % 2]) for n in range(40)]
    writer = threading.Thread(target=sink.send_batch, args=[batch])
    writer.start()
    while writer.is_alive():
        assert (tmp_path / "f").read_bytes() in versions
    assert files(tmp_path) == {"f": versions[1]}


def test_opening_removes_only_what_a_crash_left(tmp_path):
    for name in ("delivered", ".mine", ".datastreams-partial-0a"):
        (tmp_path / name).touch()
    FileSink(tmp_path).open()
    assert set(files(tmp_path)) == {"delivered", ".mine"}


def test_a_missing_setting_is_named():
    with pytest.raises(ImproperlyConfigured, match="FLIGHTS_DIR is not set"):
        FileSink(Setting("FLIGHTS_DIR")).open()
