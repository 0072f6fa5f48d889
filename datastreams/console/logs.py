"""Log formatters that give each event one line.

An exception appears as its class and its frames. Its message is left out, since it may quote a
record; a dead letter keeps that, behind a permission.
"""

import json
import logging
import traceback
from datetime import UTC, datetime

_ESCAPES = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160), 0x2028, 0x2029)}


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


def _exceptions(record: logging.LogRecord) -> list[tuple[str, list[str]]]:
    """Return the exception and its causes, each with its frames from the innermost out."""
    chain: list[BaseException] = []
    error = record.exc_info[1] if record.exc_info else None
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return [
        (
            type(each).__qualname__,
            [
                f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}:{line}"
                for frame, line in traceback.walk_tb(each.__traceback__)
            ][::-1],
        )
        for each in chain
    ]


class LineFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{_time(record)} {record.levelname:<7} {record.name}: {record.getMessage()}"
        for name, frames in _exceptions(record):
            line += f" | {name} at {' < '.join(frames[:6])}" if frames else f" | {name}"
        return line.translate(_ESCAPES)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        event: dict[str, object] = {
            "time": _time(record),
            "level": record.levelname,
            "logger": record.name,
            "thread": record.threadName,
            "message": record.getMessage(),
        }
        if chain := _exceptions(record):
            event["exceptions"] = [{"type": name, "frames": frames} for name, frames in chain]
        return json.dumps(event)
