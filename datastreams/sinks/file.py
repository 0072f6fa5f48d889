"""Delivers each record as a file in one folder."""

import contextlib
import errno
import os
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from datastreams.errors import Reject, Unavailable
from datastreams.formats.base import Format
from datastreams.formats.basic import Json
from datastreams.records import Record
from datastreams.sinks.base import BatchSink
from datastreams.sinks.naming import as_text
from datastreams.sinks.setting import Configured, required

#: No record's file starts with a dot, so none is taken for one of these.
_PARTIAL = ".datastreams-partial-"
#: The percent sign is escaped too, which keeps different names different.
_UNSAFE = re.compile(r'^\.|[%/\\:*?"<>|\x00-\x1f\x7f]')
#: The errors that one record can cause. Any other is the disk's or the folder's.
_OWN_FAULT = {errno.ENAMETOOLONG, errno.EISDIR, errno.EILSEQ, errno.EINVAL, errno.EFBIG}


def file_name(name: object) -> bytes:
    """Return a name that stays in its folder, and that no other text is given."""
    if name is None or not (text := as_text(name)):
        raise Reject("The record has no key, or an empty name, so its file cannot be named.")
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", text).encode()


def _open_folder(folder: Path) -> int:
    try:
        return os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError:
        parent = _open_folder(folder.parent)
        try:
            folder.mkdir(exist_ok=True)
            os.fsync(parent)
        finally:
            os.close(parent)
        return os.open(folder, os.O_RDONLY | os.O_DIRECTORY)


def _replace(folder: int, name: bytes, data: bytes) -> None:
    partial = _PARTIAL + secrets.token_hex(8)
    file = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
    try:
        while data:
            data = data[os.write(file, data) :]
        os.fsync(file)
        os.replace(partial, name, src_dir_fd=folder, dst_dir_fd=folder)
    except OSError:
        _remove(folder, partial.encode())
        raise
    finally:
        os.close(file)


def _remove(folder: int, name: bytes) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(name, dir_fd=folder)


class FileSink[K, V](BatchSink[K, V]):
    """Writes each value to a file named by its key, or by `name(key)`; a delete removes the file.

    A file appears whole or not at all, and is on disk before its record counts as delivered.
    Bytes are written as they are, and other values as JSON, unless there is a `format`.
    """

    batch_size = 100

    def __init__(
        self,
        folder: Configured,
        *,
        name: Callable[[K], str] | None = None,
        format: Format[V] | None = None,
    ) -> None:
        self._given = folder
        self._name = name
        self._format = format
        self._json: Format[Any] = Json(object)

    def open(self) -> None:
        self._folder = Path(required(self._given, "the folder to write to")).expanduser().absolute()
        # These are left by a crash. If another replica is writing one, it only tries again.
        for partial in self._folder.glob(_PARTIAL + "*"):
            with contextlib.suppress(OSError):
                partial.unlink()

    def send_batch(self, records: Sequence[Record[K, V | None]]) -> Mapping[int, Exception]:
        try:
            folder = _open_folder(self._folder)
            try:
                errors = {
                    index: error
                    for index, record in enumerate(records)
                    if (error := self._write(folder, record))
                }
                os.fsync(folder)
            finally:
                os.close(folder)
        except OSError as error:
            # Not the error's own text, which has the file's name.
            raise Unavailable(f"{self._folder} cannot be written: {error.strerror}.") from None
        return errors

    def _write(self, folder: int, record: Record[K, V | None]) -> Exception | None:
        """Return the record's own error, and raise the disk's."""
        key, value = record.key, record.value
        try:
            name = file_name(self._name(key) if self._name and key is not None else key)
            data = None if value is None else self._encode(value)
        except Exception as error:
            return error
        try:
            _remove(folder, name) if data is None else _replace(folder, name, data)
        except OSError as error:
            if error.errno not in _OWN_FAULT:
                raise
            return Reject(f"The file {name[:300].decode(errors='ignore')}: {error.strerror}.")
        return None

    def _encode(self, value: V) -> bytes:
        if self._format:
            return self._format.encode(value)
        return value if isinstance(value, bytes) else self._json.encode(value)
