"""Notices that changes were missed, which Debezium would pass over in silence."""

from datastreams.errors import Blocked
from datastreams.models.capture import CapturedTable
from datastreams.sources.capture import catalog
from datastreams.sources.capture.database import Database
from datastreams.sources.capture.source import CaptureSource


def find(database: Database, source: CaptureSource) -> dict[str, str]:
    """Return the cause for each topic that has missed changes. Changes nothing."""
    known = CapturedTable.objects.in_bulk([topic.name for topic in source.captured])
    slot = database.slot()
    publication = source.publication or database.name
    causes = {}
    for topic in source.captured:
        memory = known.get(topic.name)
        if memory is None or memory.confirmed:
            continue
        table = catalog.find(database, topic.table)
        if memory.gap:
            causes[topic.name] = memory.gap
        elif slot is None:
            causes[topic.name] = f"The replication slot {memory.slot} is gone."
        elif slot.lost:
            causes[topic.name] = f"The slot {slot.name} fell behind max_slot_wal_keep_size."
        elif table is None or table.oid != memory.oid:
            causes[topic.name] = f"The table {topic.table} was dropped, renamed or replaced."
        elif publication not in table.publications:
            causes[topic.name] = f"{table.sql} was taken out of the publication {publication}."
    return causes


def explain(causes: dict[str, str]) -> str:
    return (
        f"{' '.join(dict.fromkeys(causes.values()))} Changes were missed. To send the rows as "
        f"they are now and go on, run: manage.py streams backfill {' '.join(causes)}"
    )


def refuse(causes: dict[str, str]) -> None:
    """Raise `Blocked` if there are any. They are kept, since a repair would hide them."""
    for topic, cause in causes.items():
        CapturedTable.objects.filter(topic=topic, confirmed=False).update(gap=cause)
    if causes:
        raise Blocked(explain(causes))
