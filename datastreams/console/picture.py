"""A pipeline's graph as boxes and arrows, for Mermaid and for its page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from datastreams import registry
from datastreams.dsl.graph import Node, Read, Step, Write
from datastreams.dsl.pipelines import Pipeline


@dataclass(eq=False)
class Box:
    kind: Literal["source", "topic", "step", "sink"]
    label: str
    parents: list[Box] = field(default_factory=list)
    #: The names of the stages that it is part of.
    stages: list[str] = field(default_factory=list)
    stores: Sequence[str] = ()


def boxes(pipeline: Pipeline) -> list[Box]:
    """A topic is one box, however many stages read and write it."""
    found: dict[object, Box] = {}

    def box(node: Node) -> Box:
        if isinstance(node, Read | Write):
            return found.setdefault(node.topic.name, Box("topic", node.topic.name))
        if isinstance(node, Step):
            stores = [store.name for store in node.stores]
            return found.setdefault(node, Box("step", node.label, stores=stores))
        return found.setdefault(node, Box("sink", node.label))

    for stage in pipeline.stages:
        for node in stage.nodes:
            parents = [box(parent) for parent in node.parents]
            drawn = box(node)
            drawn.stages.append(stage.name)
            drawn.parents += [p for p in dict.fromkeys(parents) if p not in drawn.parents]
    read = {stage.topic.name for stage in pipeline.stages}
    for source in registry.sources:
        for topic in source.topics:
            if topic.name in read and topic.name in found:
                feeder = found.setdefault(source, Box("source", source.name))
                found[topic.name].parents.append(feeder)
    return list(found.values())


_SHAPES = {"source": '[("{}")]', "topic": '(["{}"])', "step": '["{}"]', "sink": '[["{}"]]'}
_ENTITIES = {ord(sign): f"#{ord(sign)};" for sign in '"#<>&`\n'}


def mermaid(pipeline: Pipeline) -> str:
    ids = {box: f"n{number}" for number, box in enumerate(boxes(pipeline))}
    lines = [ids[box] + _SHAPES[box.kind].format(box.label.translate(_ENTITIES)) for box in ids]
    lines += [f"{ids[parent]} --> {ids[box]}" for box in ids for parent in box.parents]
    return "\n    ".join(["flowchart TD", *lines])
