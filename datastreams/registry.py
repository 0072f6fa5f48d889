"""What the `streams.py` modules have declared, in order. System checks report duplicates."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from datastreams.dsl.pipelines import Pipeline
    from datastreams.topics import Topic
    from datastreams.workers import Source

topics: list[Topic[Any, Any]] = []
pipelines: list[Pipeline] = []
sources: list[Source] = []


class NotDeclared(LookupError):
    """No such name; the message lists the names that there are."""


def _find[T: (Pipeline, Topic[Any, Any])](kind: str, declared: list[T], name: str) -> T:
    for candidate in declared:
        if candidate.name == name:
            return candidate
    names = ", ".join(sorted(candidate.name for candidate in declared)) or "none"
    raise NotDeclared(f"There is no {kind} named {name!r}; there are: {names}.")


def find_pipeline(name: str) -> Pipeline:
    return _find("pipeline", pipelines, name)


def find_topic(name: str) -> Topic[Any, Any]:
    return _find("topic", topics, name)
