"""What an operator can ask of a capture. Any process may call these; none starts Java."""

from collections.abc import Iterable

from django.conf import settings

from datastreams import registry
from datastreams.conf import conf
from datastreams.errors import Blocked
from datastreams.models.capture import CapturedTable
from datastreams.sources.capture import catalog
from datastreams.sources.capture.database import Database, slot_name
from datastreams.sources.capture.source import CaptureSource
from datastreams.sources.capture.topic import NAME, CapturedTopic
from datastreams.sources.capture.tracked import new_backfill


def _captured_topics(name: str) -> list[str]:
    """Return the topics that a name stands for: a topic's, a table's or a pipeline's."""
    captured = [topic for source in CaptureSource.declared() for topic in source.captured]
    found = [
        topic.name
        for topic in captured
        if topic.name in (name, conf().prefix + name)
        or name.replace('"', "") == topic.table.replace('"', "")
    ]
    for pipeline in registry.pipelines:
        if pipeline.name == name and not found:
            read = {stage.topic for stage in pipeline.stages}
            found = [topic.name for topic in captured if topic in read]
    if not found:
        names = ", ".join(sorted(topic.name for topic in captured)) or "none"
        raise registry.NotDeclared(f"There is no capture named {name!r}; there are: {names}.")
    return found


def backfill(names: Iterable[str]) -> dict[str, bool]:
    """Have tables sent again. Return, for each topic, False if its capture has yet to start."""
    topics = dict.fromkeys(topic for name in names for topic in _captured_topics(name))
    wish = {"backfill": new_backfill(), "confirmed": True}
    return {name: bool(CapturedTable.objects.filter(topic=name).update(**wish)) for name in topics}


def remove(alias: str, slot: str = "") -> list[str]:
    """Drop a slot, by default this deployment's, and its publication. Return what was done."""
    with Database(alias) as database:
        database.name = slot or database.name
        if not database.name.startswith(f"{NAME}_"):
            raise Blocked(f"Datastreams did not make {database.name}, so it does not remove it.")
        if not database.lock(wait=3):
            raise Blocked(f"A process is still capturing with {database.name}; stop it first.")
        done = []
        if database.slot():
            database.drop_slot()
            done.append(f"Dropped the slot {database.name}.")
        query = "SELECT pg_has_role(pubowner, 'USAGE') FROM pg_publication WHERE pubname = %s"
        if publication := database.one(query, [database.name]):
            sql = f"DROP PUBLICATION {catalog.quote(database.name)};"
            if publication[0]:
                database.execute(sql)
                done.append(f"Dropped the publication {database.name}.")
            else:
                done.append(f"Another role owns the publication. Ask its owner to run: {sql}")
        CapturedTable.objects.filter(slot=database.name).delete()
        return done


def postgres_aliases() -> list[str]:
    return [alias for alias, given in settings.DATABASES.items() if "postg" in str(given["ENGINE"])]


def unused_slots(database: Database) -> list[str]:
    """Return a sentence for each slot that nothing reads, and no capture declared here will."""
    used = {slot_name(source.alias) for source in CaptureSource.declared()}
    return [
        f"No capture here uses the slot {slot.name}, which keeps "
        f"{slot.retained_bytes >> 20:,} MB of WAL and will fill the disk. "
        "Unless another deployment needs it, run: "
        f"manage.py streams remove-capture {database.alias} --slot {slot.name}"
        for slot in database.slots()
        if slot.name not in used and not slot.reader
    ]


def column_numbers(name: str) -> dict[str, int]:
    """Return the number of each column of a captured topic's table, under all its names."""
    topic = registry.find_topic(name)
    assert isinstance(topic, CapturedTopic)
    memory = CapturedTable.objects.filter(topic=name).first()
    with Database(topic.database) as database:
        table = catalog.find(database, topic.table)
    now = {column.name: column.number for column in table.columns.values()} if table else {}
    return (memory.columns if memory else {}) | now
