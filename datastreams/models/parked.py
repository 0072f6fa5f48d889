"""Records that are retrying, dead, or held behind either."""

from django.db import models

from datastreams.models.progress import Position


class Parked(models.Model):
    """Only the owner of the position adds and removes rows. Others change them by compare-and-set.

    - Replay: from `dead`, set `retrying`, `attempts=0` and `due_at` now.
    - Discard: from any state, set `discarded` and `due_at` now. The owner then removes the row
      and releases what it held.
    - Edit: while `dead`, set `edited_value` and raise `edits`. `value` never changes.
    """

    class State(models.TextChoices):
        RETRYING = "retrying"
        DEAD = "dead"
        HELD = "held"
        DISCARDED = "discarded"

    class Revival(models.IntegerChoices):
        """Records that failed in a suspected outage get fresh attempts once it ends, once."""

        NONE = 0
        OWED = 1
        USED = 2

    position = models.ForeignKey(Position, models.PROTECT, db_index=False)
    #: The position's generation and the offset in one number, which orders a partition's rows.
    sequence = models.BigIntegerField()
    pipeline = models.TextField()
    topic = models.TextField()
    topic_id = models.TextField()
    partition = models.IntegerField()
    offset = models.BigIntegerField()
    #: Kafka's, in milliseconds.
    timestamp = models.BigIntegerField()
    key = models.BinaryField(null=True)
    value = models.BinaryField(null=True)
    #: MessagePack: a list of (name, bytes or nil).
    headers = models.BinaryField()
    edited_value = models.BinaryField(null=True)
    edits = models.IntegerField(default=0)

    state = models.TextField(choices=State)
    #: The key, or a digest of a long one.
    lane = models.BinaryField(null=True)
    #: Whether later records of the key wait behind this one.
    holds = models.BooleanField()
    #: A later record of the key has gone ahead, so a replay would be out of order.
    overtaken = models.BooleanField(default=False)
    due_at = models.DateTimeField(null=True)
    attempts = models.IntegerField(default=0)
    revival = models.SmallIntegerField(choices=Revival, default=Revival.NONE)

    step = models.TextField(blank=True)
    #: The exception's class and where it was raised. It holds no payload, so it can be logged.
    cause = models.TextField(blank=True)
    error = models.TextField(blank=True)
    traceback = models.TextField(blank=True)
    parked_at = models.DateTimeField()
    failed_at = models.DateTimeField(null=True)
    #: A dead letter has been copied to the dead-letter topic, if there is one, and signalled.
    announced = models.BooleanField(default=False)

    class Meta:
        verbose_name = "parked record"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["position", "sequence"], name="datastreams_parked_unique"
            )
        ]
        indexes = [
            models.Index(
                fields=["position", "due_at"],
                condition=models.Q(due_at__isnull=False),
                name="datastreams_parked_due",
            ),
            models.Index(
                fields=["id"],
                condition=models.Q(state="dead", announced=False),
                name="datastreams_parked_unannounced",
            ),
            models.Index(fields=["position", "lane"], name="datastreams_parked_lane"),
            models.Index(fields=["pipeline", "state"], name="datastreams_parked_state"),
        ]

    def __str__(self) -> str:
        return f"{self.topic}[{self.partition}]@{self.offset}"
