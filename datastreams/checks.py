"""System checks: each names one mistake in a `streams.py` or the settings, in one sentence."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connections

from datastreams import registry
from datastreams.conf import conf
from datastreams.dsl.pipelines import Pipeline


def _error(number: int, about: str, sentence: object) -> checks.Error:
    return checks.Error(str(sentence), obj=about, id=f"datastreams.E{number:03}")


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _check_settings() -> Iterator[checks.CheckMessage]:
    database = connections[DEFAULT_DB_ALIAS]
    if database.vendor != "postgresql":
        yield _error(2, "DATABASES", "Datastreams needs the default database to be PostgreSQL.")
    elif not database.settings_dict["OPTIONS"].get("pool"):
        sentence = 'Each thread opens its own connections; set OPTIONS={"pool": {"max_size": 20}}.'
        yield checks.Warning(sentence, obj="DATABASES", id="datastreams.W001")


def _check_pipeline(pipeline: Pipeline) -> Iterator[checks.CheckMessage]:
    about = f"pipeline {pipeline.name}"
    try:
        stages = pipeline.stages
    except ImproperlyConfigured as error:
        yield _error(5, about, error)
    except Exception as error:
        yield _error(5, about, f"Building it raised {type(error).__name__}: {error}.")
    else:
        for sink in dict.fromkeys(stage.delivery.sink for stage in stages if stage.delivery):
            yield from (_error(6, about, sentence) for sentence in sink.check())


@checks.register("datastreams")
def check_streams(**_: Any) -> list[checks.CheckMessage]:
    try:
        conf()
    except ImproperlyConfigured as error:
        return [_error(1, "DATASTREAMS", error)]
    found = list(_check_settings())
    for pipeline in registry.pipelines:
        found += _check_pipeline(pipeline)
    for name in _repeated(pipeline.name for pipeline in registry.pipelines):
        found.append(_error(3, f"pipeline {name}", "Two pipelines have this name; rename one."))
    for name in _repeated(topic.name for topic in registry.topics):
        sentence = "It is declared twice; declare it once and import it where it is needed."
        found.append(_error(4, f"topic {name}", sentence))
    for topic in registry.topics:
        sentences = [*topic.key.check(), *topic.value.check()]
        found += [_error(7, f"topic {topic.name}", sentence) for sentence in sentences]
    for source in registry.sources:
        found += [_error(8, f"source {source.name}", sentence) for sentence in source.check()]
    return found
