"""Folds a stage's steps into nested closures, once, so that a record costs only their calls."""

from collections.abc import Callable, Sequence
from typing import Any

from datastreams.dsl.graph import Context, Emit, Node, Read, Step
from datastreams.dsl.plan import Stage
from datastreams.errors import Reject, Unavailable
from datastreams.records import Raw, Record
from datastreams.runtime.job import Job
from datastreams.runtime.partition import Partition, Replay


def _each(targets: Sequence[Emit]) -> Emit:
    def fan_out(key: Any, value: Any) -> None:
        for target in targets:
            target(key, value)

    return targets[0] if len(targets) == 1 else fan_out


def fuse(
    stage: Stage,
    context: Context,
    end: Callable[[Node], Emit],
    start: Callable[[Read, Emit], Emit] = lambda _, emit: emit,
) -> Callable[[Raw], None]:
    """Return the function that decodes a record and runs it through.

    `end` makes the last steps, and `start` may put something before the first.
    """
    bound: dict[Node, Emit] = {}
    for node in reversed(stage.nodes):
        if isinstance(node, Read | Step):
            onward = _each([bound[child] for child in stage.children(node)])
            bound[node] = (
                node.bind(context, onward) if isinstance(node, Step) else start(node, onward)
            )
        else:
            bound[node] = end(node)
    emit = _each([bound[node] for node in stage.nodes if isinstance(node, Read)])
    topic = stage.topic
    decode_key, decode_value = topic.key.decode, topic.value.decode
    skips_tombstones = topic.value.skips_tombstones

    def run(raw: Raw) -> None:
        context.raw = raw
        key, value = raw.key(), raw.value()
        if value is None and skips_tombstones:
            return
        side = "value"
        try:
            value = None if value is None else decode_value(value)
            side = "key"
            key = None if key is None else decode_key(key)
        except Exception as error:
            context.step = "decode"
            if isinstance(error, Unavailable):
                raise
            expected = getattr(topic, side)
            raise Reject(f"The {side} cannot be read as {expected}: {error}") from error
        emit(key, value)

    return run


class RecordMaker:
    """Runs a delivery stage's steps, to find what its sink is to get. One for each thread."""

    def __init__(self, job: Job, partitions: dict[int, Partition]) -> None:
        self.context = Context()
        self._name = f"{job.pipeline.name}/{job.stage.name}"
        self._topic_id = next(iter(partitions.values())).position.topic_id
        self._pairs: list[tuple[Any, Any]] = []
        self._run = fuse(job.stage, self.context, lambda _: self._collect)

    def _collect(self, key: Any, value: Any) -> None:
        self._pairs.append((key, value))

    def records(self, raw: Raw) -> list[Record[Any, Any]]:
        pairs = self._pairs = []
        self._run(raw)
        topic_id, edits = (
            (raw.row.topic_id, raw.row.edits) if isinstance(raw, Replay) else (self._topic_id, 0)
        )
        return [
            Record(key, value, raw, (self._name, topic_id, index, edits))
            for index, (key, value) in enumerate(pairs)
        ]
