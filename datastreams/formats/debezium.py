"""Debezium's change events."""

from typing import Literal

import msgspec


class Change[R](msgspec.Struct, frozen=True):
    """One change to a row. `after` is None for a delete."""

    before: R | None
    after: R | None
    op: Literal["r", "c", "u", "d"]
