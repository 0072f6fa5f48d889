"""How far each stage has come, and who is running it."""

from django.db import models


class Position(models.Model):
    """One partition of one stage. Its owner raises `epoch` and checks it with every write.

    To move a position, raise `epoch` and `generation` together, under a row lock, and set
    `next_offset` and an empty `unfinished`. The owner notices within a few seconds.
    """

    pipeline = models.TextField()
    stage = models.TextField()
    partition = models.IntegerField()
    topic = models.TextField()
    topic_id = models.TextField()
    epoch = models.BigIntegerField(default=0)
    #: Raised when offsets change their meaning: the topic was made anew, or a reset.
    generation = models.IntegerField(default=0)
    #: For a transform stage this trails the offset in Kafka, which is the true one, by a second.
    next_offset = models.BigIntegerField()
    #: Offsets below `next_offset` that are neither delivered nor parked.
    unfinished = models.JSONField(default=list)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["pipeline", "stage", "partition"], name="datastreams_position_unique"
            )
        ]

    def __str__(self) -> str:
        return f"{self.pipeline}/{self.stage}[{self.partition}]"


class Heartbeat(models.Model):
    """One worker in one process, rewritten every `INTERVAL` seconds and removed at shutdown."""

    INTERVAL = 2
    #: A row this many seconds old is from a process that has died.
    STALE = 10

    process = models.TextField()
    worker = models.TextField()
    #: Empty for sources and chores.
    pipeline = models.TextField(blank=True)
    state = models.TextField()
    reason = models.TextField(blank=True)
    handled = models.BigIntegerField()
    #: Records a second since the previous beat.
    rate = models.FloatField()
    detail = models.JSONField()
    #: By the database's clock.
    at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["process", "worker"], name="datastreams_heartbeat_unique"
            )
        ]

    def __str__(self) -> str:
        return f"{self.worker} in {self.process}"


class Pause(models.Model):
    """A pipeline that an operator has paused. Every process reads these with its heartbeat."""

    #: What a stage says once it has let go of its partitions.
    REASON = "An operator has paused it."

    pipeline = models.TextField(primary_key=True)
    by = models.TextField(blank=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.pipeline
