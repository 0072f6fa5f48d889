"""Parked records and status as JSON."""

import base64
from collections.abc import Iterator
from typing import Any

import msgspec
from django.db.models import QuerySet

from datastreams.console.letters import headers_of
from datastreams.console.reports import StageReport, Status
from datastreams.models import Parked

SUMMARY = (
    *("id", "pipeline", "state", "topic", "partition", "offset", "step", "cause", "error"),
    *("attempts", "edits", "overtaken", "parked_at", "failed_at"),
)


def _exact(name: str, data: bytes | memoryview | None) -> dict[str, str | None]:
    try:
        return {name: None if data is None else str(data, "utf-8")}
    except UnicodeDecodeError:
        return {f"{name}_base64": base64.b64encode(data or b"").decode()}


def whole(letter: Parked) -> dict[str, Any]:
    """Bytes are kept exactly: as a string if they are UTF-8, else under `<name>_base64`."""
    return {
        **{name: getattr(letter, name) for name in (*SUMMARY, "timestamp", "traceback")},
        **_exact("key", letter.key),
        **_exact("value", letter.value),
        **_exact("edited_value", letter.edited_value),
        "headers": [{"name": name, **_exact("value", data)} for name, data in headers_of(letter)],
    }


def json_lines(rows: QuerySet[Parked]) -> Iterator[bytes]:
    # Few at a time, since each may be as large as the largest record.
    for letter in rows.order_by("id").iterator(chunk_size=10):
        yield msgspec.json.encode(whole(letter)) + b"\n"


def status_json(status: Status) -> dict[str, Any]:
    def figures(report: object, *names: str) -> dict[str, Any]:
        return {name: getattr(report, name) for name in ("name", "state", "reason", "rate", *names)}

    def stage(report: StageReport) -> dict[str, Any]:
        stores = {store.name: {"bytes": size} for store, size in report.stores}
        return figures(report, "lag", "lag_seconds", "handled", "restore") | {"stores": stores}

    return {
        "pipelines": [
            figures(pipeline, "lag", "lag_seconds", "parked", "paused_by", "processes")
            | {"stages": [stage(each) for each in pipeline.stages]}
            for pipeline in status.pipelines
        ],
        "sources": [
            figures(source, "slot_lag_bytes", "retained_wal_bytes", "backfill", "unused_slots")
            for source in status.sources
        ],
        "chores": [figures(chore) for chore in status.chores],
        "processes": status.processes,
        "kafka_error": status.kafka_error or None,
    }
