"""Makes a pipeline's changelogs, and stops a deploy that would orphan or misread its state."""

from django.db import close_old_connections

from datastreams.dsl.graph import StoreSpec
from datastreams.dsl.pipelines import Pipeline
from datastreams.errors import Blocked
from datastreams.kafka import cluster
from datastreams.models import StoreLayout
from datastreams.state import changelog
from datastreams.state.codecs import misread


def prepare_stores(pipeline: Pipeline) -> None:
    """Raises `Blocked`, and then has changed no store's record."""
    known = {row.name: row for row in StoreLayout.objects.filter(pipeline=pipeline.name)}
    close_old_connections()  # Kafka may be slow, and other threads need the connection
    rebuild = f"To rebuild the state, run: streams reset {pipeline.name} --to earliest"
    orphans = [row for name, row in sorted(known.items()) if name not in pipeline.stores]
    for row in orphans:
        if not any(f"{row.name}.".startswith(f"{name}.") for name in pipeline.dropped):
            raise Blocked(
                f"The store {row.name} has state but is no longer declared. Give it its name back, "
                f'or give the state up with @pipeline(dropped=["{row.name}"]). {rebuild}'
            )
    wanted = [
        (spec, stage.topic.name, stage.topic.ensure().partitions)
        for stage in pipeline.stages
        for spec in stage.stores
    ]
    for spec, topic, partitions in wanted:
        if fault := _fault(spec, topic, partitions, known.get(spec.name)):
            raise Blocked(f"The store {spec.name} cannot go on: {fault}. {rebuild}")
    for row in orphans:
        cluster.delete([row.changelog])
        row.delete()
    for spec, topic, partitions in wanted:
        if spec.name not in known or known[spec.name].shape != spec.shape:
            facts = {
                "changelog": spec.changelog,
                "changelog_id": cluster.ensure(spec.changelog, partitions, changelog.CONFIG).id,
                "input": topic,
                "partitions": partitions,
                "layout": spec.layout,
                "shape": spec.shape,
            }
            StoreLayout.objects.update_or_create(facts, pipeline=pipeline.name, name=spec.name)
            close_old_connections()


def _fault(spec: StoreSpec, topic: str, partitions: int, row: StoreLayout | None) -> str | None:
    found = (
        cluster.settled(spec.changelog, exists=True) if row else cluster.describe(spec.changelog)
    )
    if row and (found is None or found.id != row.changelog_id):
        return f"its changelog {row.changelog} was deleted"
    if row and row.input != topic:
        return f"it was fed by {row.input}, and is now by {topic}"
    if found and found.partitions != partitions:
        return f"it has {found.partitions} partitions, and {topic} now has {partitions}"
    if row and row.layout != spec.layout:
        return f"it was {row.layout}, and is now {spec.layout}"
    return misread(row.shape, spec.shape) if row else None
