"""One change to a row, in Debezium's envelope."""

import functools
from typing import Any, Literal

import msgspec

from datastreams.formats import columns


class Origin(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """Debezium's `source`: where and when a change was made."""

    version: str = ""
    connector: str = ""
    name: str = ""
    #: When the transaction committed, or the backfill began, in milliseconds since 1970.
    ts_ms: int = 0
    snapshot: str | bool | None = None
    db: str = ""
    sequence: str | None = None
    ts_us: int | None = None
    ts_ns: int | None = None
    schema: str = ""
    table: str = ""
    tx_id: int | None = msgspec.field(default=None, name="txId")
    lsn: int | None = None
    xmin: int | None = None


class Change[R](msgspec.Struct, frozen=True, dict=True):
    """`op` is r (backfill), c, u or d. `before` is None for r and c, and `after` for d."""

    before: R | None
    after: R | None
    op: Literal["r", "c", "u", "d"]
    source: Origin = Origin()
    transaction: dict[str, Any] | None = None
    #: When Debezium handled the change. Unlike the commit time, it differs on a redelivery.
    ts_ms: int | None = None
    ts_us: int | None = None
    ts_ns: int | None = None

    def envelope(self) -> msgspec.Raw:
        """Return Debezium's JSON, to put in anything that msgspec encodes.

        For a change read from a topic it is what the topic holds, so it has every captured
        column, even those that the row's type leaves out.
        """
        if "wire" in self.__dict__:
            return msgspec.Raw(self.__dict__["wire"])
        rows = {"before": _written(self.before), "after": _written(self.after)}
        return msgspec.Raw(msgspec.json.encode(msgspec.structs.asdict(self) | rows))


@functools.cache
def fields(row: Any) -> tuple[msgspec.inspect.Field, ...]:
    """Return the fields of a Struct, dataclass or TypedDict. A plain dict has none."""
    return getattr(msgspec.inspect.type_info(row), "fields", ())


def _written(row: Any) -> dict[str, Any] | None:
    if row is None:
        return None
    if isinstance(row, dict):
        return {name: columns.write(value) for name, value in row.items()}
    declared = fields(row.__class__)
    return {f.encode_name: columns.write(getattr(row, f.name), f.type) for f in declared}
