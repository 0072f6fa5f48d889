"""What a pipeline's function receives: the place to start streams from."""

from typing import Any, overload

from datastreams.dsl.graph import Node, Read, Step
from datastreams.dsl.stream import Stream
from datastreams.errors import DefinitionError
from datastreams.formats.debezium import Change
from datastreams.topics import Topic


class Flow:
    def __init__(self, pipeline: str) -> None:
        self.pipeline = pipeline
        self._nodes: list[Node] = []

    def add[N: Node](self, node: N) -> N:
        self._nodes.append(node)
        return node

    def stream[K, V](self, topic: Topic[K, V]) -> Stream[K, V]:
        return Stream(self.add, self.add(Read(topic.name, (), topic)))

    @overload
    def table[K, R](self, topic: Topic[K, Change[R]]) -> Stream[K, R]: ...
    @overload
    def table[K, V](self, topic: Topic[K, V]) -> Stream[K, V]: ...
    def table(self, topic: Topic[Any, Any]) -> Stream[Any, Any]:
        """The latest value of each key. From a capture, that is the row."""
        stream = self.stream(topic)
        if topic.value.skips_tombstones:
            return stream.map_values(lambda change: change.after)
        return stream

    def freeze(self) -> tuple[Node, ...]:
        if not self._nodes:
            raise DefinitionError("It reads nothing: start with flow.stream(topic).")
        used = {parent for node in self._nodes for parent in node.parents}
        for node in self._nodes:
            if isinstance(node, Read | Step) and node not in used:
                raise DefinitionError(f"Nothing comes after {node.label}: end it with .to(...).")
        return tuple(self._nodes)
