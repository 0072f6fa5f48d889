"""What capture remembers across restarts."""

from django.db import models


class CapturedTable(models.Model):
    """A table whose changes the slot has kept without a break. The slot is the only position."""

    topic = models.TextField(primary_key=True)
    slot = models.TextField()
    #: Tells the table from a later one of the same name.
    oid = models.BigIntegerField()
    #: Every name that a column has been seen with, and its number, which a rename keeps.
    columns = models.JSONField(default=dict)
    #: The names of the key's columns at the start. Keys keep them, and so keep their partitions.
    key = models.JSONField(default=list)
    #: A name for the backfill that is due, or empty if none is.
    backfill = models.TextField(blank=True)
    #: Why changes were missed, if they were. Nothing is captured until `confirmed`.
    gap = models.TextField(blank=True)
    #: An operator asked for the backfill that is due, which is their word to go on after a gap.
    confirmed = models.BooleanField(default=False)
    #: Offsets, by partition, after which the topic with this id names every row that was sent.
    whole_from = models.JSONField(default=list)
    topic_id = models.TextField(blank=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.topic
