"""Cuts a graph into stages, each of which reads exactly one topic."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from datastreams.dsl.graph import Deliver, Node, Read, Write
from datastreams.errors import DefinitionError
from datastreams.topics import Topic


@dataclass(frozen=True, eq=False)
class Stage:
    """A transform stage ends in topics. A delivery stage ends in one sink."""

    #: Positions are stored under it, so it depends on no step that may come or go.
    name: str
    topic: Topic[Any, Any]
    #: Parents come before their children. A parent that is not here belongs to another stage.
    nodes: tuple[Node, ...]
    delivery: Deliver | None = None

    def children(self, parent: Node) -> list[Node]:
        return [node for node in self.nodes for each in node.parents if each is parent]

    @property
    def outputs(self) -> list[Topic[Any, Any]]:
        return [node.topic for node in self.nodes if isinstance(node, Write)]


def _leading_to(ends: Iterable[Node], nodes: Sequence[Node]) -> tuple[Node, ...]:
    wanted = set(ends)
    for node in reversed(nodes):
        if node in wanted:
            wanted.update(node.parents)
    return tuple(node for node in nodes if node in wanted)


def _fed_by(topic: Topic[Any, Any], nodes: Sequence[Node]) -> list[Node]:
    reached: list[Node] = []
    for node in nodes:
        reads = isinstance(node, Read) and node.topic is topic
        if reads or any(parent in reached for parent in node.parents):
            reached.append(node)
    return reached


def plan(nodes: Sequence[Node]) -> tuple[Stage, ...]:
    stages: dict[str, Stage] = {}
    for topic in dict.fromkeys(node.topic for node in nodes if isinstance(node, Read)):
        reached = _fed_by(topic, nodes)
        if writes := [node for node in reached if isinstance(node, Write)]:
            if any(write.topic is topic for write in writes):
                raise DefinitionError(f"It writes to {topic.name} what it reads from it, for ever.")
            stages[topic.name] = Stage(topic.name, topic, _leading_to(writes, reached))
        for end in reached:
            if isinstance(end, Deliver):
                name = f"{topic.name}.{end.name}"
                if name in stages:
                    raise DefinitionError(
                        f"Two sinks read {topic.name} and each keeps its own position, "
                        'so name the newer one: .to(sink, name="...").'
                    )
                stages[name] = Stage(name, topic, _leading_to([end], reached), end)
    return tuple(stages.values())
