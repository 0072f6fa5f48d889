"""The topics that this project uses, and who reads and writes each."""

from dataclasses import dataclass, field
from typing import Any

from datastreams import registry
from datastreams.console.status import stages_of
from datastreams.dsl.internal import InternalTopic
from datastreams.formats.base import Format
from datastreams.formats.basic import BYTES, TEXT
from datastreams.runtime.startup import dlt_name
from datastreams.topics import Topic


@dataclass
class Entry:
    name: str
    key: Format[Any] = BYTES
    value: Format[Any] = BYTES
    #: None for a topic that only Datastreams itself may write to.
    declared: Topic[Any, Any] | None = None
    #: Names, each once and in the order of declaration.
    readers: dict[str, None] = field(default_factory=dict)
    writers: dict[str, None] = field(default_factory=dict)


def catalog() -> dict[str, Entry]:
    """By name. Other topics of the cluster are not the console's to show."""
    entries: dict[str, Entry] = {}

    def entry(topic: Topic[Any, Any], name: str = "") -> Entry:
        name = name or topic.name
        return entries.setdefault(name, Entry(name, topic.key, topic.value))

    for pipeline in registry.pipelines:
        for stage in stages_of(pipeline):
            entry(stage.topic).readers[pipeline.name] = None
            for output in stage.outputs:
                entry(output).writers[pipeline.name] = None
            for store in stage.stores:
                entries[store.changelog] = Entry(
                    store.changelog, TEXT, TEXT, writers={pipeline.name: None}
                )
            if pipeline.dlt:
                entry(stage.topic, dlt_name(stage.topic.name)).writers[pipeline.name] = None
    for source in registry.sources:
        for topic in source.topics:
            entry(topic).writers[source.name] = None
    for topic in registry.topics:
        if not isinstance(topic, InternalTopic):
            entry(topic).declared = topic
    return dict(sorted(entries.items()))
