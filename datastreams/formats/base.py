"""The interface of every format."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, Self


class Format[T]:
    """Two functions between a value and its bytes. Any thread may call them.

    An exception from either makes the record a dead letter, except `Unavailable`, which waits.
    Neither sees `None`: a missing key or value is handled before them.
    """

    #: True if a delete is a value of its own, so that the tombstone after it says nothing new.
    skips_tombstones = False

    def __init__(
        self,
        encode: Callable[[T], bytes],
        decode: Callable[[bytes], T],
        *,
        holds: Any = Any,
        name: str = "custom",
    ) -> None:
        self.encode = encode
        self.decode = decode
        #: The Python type of the values, for system checks and for editing in the admin.
        self.holds = holds
        self.name = name

    def on_topic(self, topic: str, side: Literal["key", "value"]) -> Self:
        """Return the format as one topic uses it. Must not connect to anything."""
        return self

    def check(self) -> Iterable[str]:
        """Yield one sentence for each mistake, for Django's system checks."""
        return ()

    def __repr__(self) -> str:
        return self.name
