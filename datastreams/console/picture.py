"""A pipeline's graph as boxes and arrows, for Mermaid and for its page."""

from dataclasses import dataclass, field
from typing import Literal

from datastreams import registry
from datastreams.dsl.graph import Deliver, Node, Read, Write
from datastreams.dsl.pipelines import Pipeline
from datastreams.topics import Topic


@dataclass(eq=False)
class Box:
    kind: Literal["source", "topic", "step", "sink"]
    label: str
    parents: list[Box] = field(default_factory=list)
    #: The names of the stages that it is part of.
    stages: list[str] = field(default_factory=list)


def boxes(pipeline: Pipeline) -> list[Box]:
    """A topic is one box, however many stages read and write it."""
    found: dict[object, Box] = {}

    def box(node: Node) -> Box:
        if isinstance(node, Read | Write) and isinstance(node.topic, Topic):
            return found.setdefault(node.topic.name, Box("topic", node.topic.name))
        return found.setdefault(
            node, Box("sink" if isinstance(node, Deliver) else "step", node.label)
        )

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
