"""What the console remembers, and the models that give it a place and permissions in the admin."""

from django.db import models
from django.db.models.functions import Now

from datastreams.models.progress import Position


class Sample(models.Model):
    """One point on the charts of a pipeline or source."""

    INTERVAL = 15
    KEPT = 3600

    name = models.TextField()
    #: Seconds since 1970, divided by `INTERVAL`. The first process to reach a slot fills it.
    slot = models.BigIntegerField()
    rate = models.FloatField()
    lag = models.BigIntegerField(null=True)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["slot", "name"], name="datastreams_sample_unique")
        ]


class Kind(models.Model):
    """A kind of dead letter that has been seen lately, so that it is news only once."""

    pipeline = models.TextField()
    step = models.TextField()
    cause = models.TextField()
    seen_at = models.DateTimeField()
    mailed_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["pipeline", "step", "cause"], name="datastreams_kind_unique"
            )
        ]


class Action(models.Model):
    """What an operator did. Django's own log has no room for a command, which has no user."""

    at = models.DateTimeField(db_default=Now())
    by = models.TextField()
    #: The name of a pipeline or topic.
    subject = models.TextField(db_index=True)
    what = models.TextField()

    class Meta:
        default_permissions = ()
        verbose_name_plural = "history"

    def __str__(self) -> str:
        return self.what


class Pipeline(Position):
    """Pipelines are code, not rows. This stands for them in the admin."""

    class Meta:
        proxy = True
        default_permissions = ()
        permissions = [
            ("view_console", "Can view status, topics and causes"),
            ("view_payload", "Can view keys, values and errors"),
            ("edit_letter", "Can edit dead letters"),
            ("replay_letter", "Can replay dead letters"),
            ("discard_letter", "Can discard parked records"),
            ("publish_record", "Can publish records"),
            ("pause_pipeline", "Can pause and resume pipelines"),
            ("reset_pipeline", "Can reset pipelines"),
        ]


class Topic(Position):
    """Stands for topics in the admin."""

    class Meta:
        proxy = True
        default_permissions = ()
