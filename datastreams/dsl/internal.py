"""Topics that a pipeline makes for itself, and the frame around each of their values."""

from typing import Literal, get_args

import msgspec

from datastreams.conf import conf
from datastreams.errors import Reject
from datastreams.formats.basic import Json
from datastreams.state.keys import moment
from datastreams.state.time import MAX_AHEAD
from datastreams.topics import Topic

Kind = Literal["repartition", "merged", "output"]
MARK = "mark"
TIMER = "timer"
EMPTY = msgspec.Raw()


class Frame(msgspec.Struct, omit_defaults=True, gc=False):
    """A stored format. Event time is here because Kafka expires records by their timestamp."""

    time: int = 0
    #: Which input of a join it is from, or `MARK` or `TIMER`.
    side: str = ""
    #: The row's own key, where the record's key is that of its group.
    row: str = ""
    #: Empty for a delete.
    value: msgspec.Raw = EMPTY


class InternalTopic(Topic[str, Frame]):
    """It has one reader, which deletes what it has read. A record with no key is a mark."""

    def __init__(self, pipeline: str, name: str, kind: Kind) -> None:
        config = {"retention.ms": "-1"}
        super().__init__(f"{pipeline}.{name}.{kind}", key=str, value=Json(Frame), config=config)

    @staticmethod
    def is_named(pipeline: str, topic: str) -> bool:
        """Whether the name is one that the pipeline's internal topics could have."""
        ours = topic.startswith(f"{conf().prefix}{pipeline}.")
        return ours and topic.rpartition(".")[2] in get_args(Kind)


class Untimely(Reject):
    """A late or future-dated event. Other events of its key do not depend on it."""

    holds_key = False


def late(time: int, stream_time: int) -> Untimely:
    return Untimely(
        f"The event of {moment(time)} is late, as stream time is {moment(stream_time)}."
    )


def refuse_future(time: int, now: int) -> None:
    if time > now + MAX_AHEAD:
        raise Untimely(f"The event is dated {moment(time)}, over an hour ahead of the clock.")
