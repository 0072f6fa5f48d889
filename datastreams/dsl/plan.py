"""Cuts a graph into stages, each of which reads exactly one topic."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from datastreams.dsl.graph import Deliver, Node, Read, Step, StoreSpec, Write
from datastreams.dsl.internal import InternalTopic
from datastreams.errors import DefinitionError
from datastreams.topics import Topic


@dataclass(frozen=True, eq=False)
class Stage:
    """A transform stage ends in topics and stores. A delivery stage ends in one sink."""

    #: Positions are stored under it, so it depends on no step that may come or go.
    name: str
    topic: Topic[Any, Any]
    #: Parents come before their children. A parent that is not here belongs to another stage.
    nodes: tuple[Node, ...]
    delivery: Deliver | None = None
    #: The internal topics that need its marks.
    marks_to: list[Topic[Any, Any]] = field(default_factory=list)
    #: If it keeps stream time: each topic whose stage writes to it, and the sources behind that.
    senders: dict[str, set[str]] = field(default_factory=dict)

    def children(self, parent: Node) -> list[Node]:
        return [node for node in self.nodes for each in node.parents if each is parent]

    @property
    def outputs(self) -> list[Topic[Any, Any]]:
        return list(dict.fromkeys(node.topic for node in self.nodes if isinstance(node, Write)))

    @property
    def steps(self) -> list[Step]:
        return [node for node in self.nodes if isinstance(node, Step)]

    @property
    def stores(self) -> list[StoreSpec]:
        return [spec for step in self.steps for spec in step.stores]

    @property
    def timed_reads(self) -> list[Read]:
        """Those whose event time can matter: they lead to state or an internal topic."""
        ends = [
            node
            for node in self.nodes
            if (isinstance(node, Write) and isinstance(node.topic, InternalTopic))
            or (isinstance(node, Step) and node.reads_time)
        ]
        return [node for node in _leading_to(ends, self.nodes) if isinstance(node, Read)]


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


def _loose_ends(nodes: Sequence[Node]) -> list[Node]:
    """Return the steps that are ends in themselves."""
    if not nodes:
        raise DefinitionError("It reads nothing: start with flow.stream(topic).")
    used = {parent for node in nodes for parent in node.parents}
    ends = [node for node in nodes if isinstance(node, Read | Step) and node not in used]
    for node in ends:
        if not (isinstance(node, Step) and (node.stores or node.optional)):
            raise DefinitionError(f"Nothing comes after {node.label}: end it with .to(...).")
    return [node for node in ends if node.label == "print"]


def plan(nodes: Sequence[Node]) -> tuple[Stage, ...]:
    prints = _loose_ends(nodes)
    stages: dict[str, Stage] = {}
    for topic in dict.fromkeys(node.topic for node in nodes if isinstance(node, Read)):
        reached = _fed_by(topic, nodes)
        writes = [node for node in reached if isinstance(node, Write)]
        if any(write.topic is topic for write in writes):
            raise DefinitionError(f"It writes to {topic.name} what it reads from it, for ever.")
        kept = [n for n in reached if n in prints or (isinstance(n, Step) and n.stores)]
        if writes or kept:
            stages[topic.name] = Stage(topic.name, topic, _leading_to([*writes, *kept], reached))
        for end in reached:
            if isinstance(end, Deliver):
                name = f"{topic.name}.{end.name}"
                if name in stages:
                    raise DefinitionError(
                        f"Two sinks read {topic.name} and each keeps its own position, "
                        'so name the newer one: .to(sink, name="...").'
                    )
                stages[name] = Stage(name, topic, _leading_to([end], reached), end)
    for stage in stages.values():
        if any(step.holds_back is not None for step in stage.steps):
            _send_marks(stage, list(stages.values()))
    return tuple(stages.values())


def _send_marks(stage: Stage, stages: Sequence[Stage]) -> set[str]:
    """Have every stage before this one send marks. Return the source topics behind it."""
    if not isinstance(stage.topic, InternalTopic):
        if len({read.time for read in stage.timed_reads}) > 1:
            raise DefinitionError(f"{stage.topic.name} is read with two different event times.")
        return {stage.topic.name}
    for sender in stages:
        if stage.topic in sender.outputs and sender.topic.name not in stage.senders:
            sender.marks_to.append(stage.topic)
            stage.senders[sender.topic.name] = _send_marks(sender, stages)
    return set().union(*stage.senders.values())
