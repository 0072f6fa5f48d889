"""What each store was like when it was last used, so that a deploy cannot misread it."""

from django.db import models


class StoreLayout(models.Model):
    pipeline = models.TextField()
    name = models.TextField()
    changelog = models.TextField()
    changelog_id = models.TextField()
    #: The topic of the stage that owns it. The changelog has as many partitions.
    input = models.TextField()
    partitions = models.IntegerField()
    #: The kind of step, with its windows.
    layout = models.TextField()
    shape = models.JSONField()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["pipeline", "name"], name="datastreams_store_unique")
        ]

    def __str__(self) -> str:
        return f"{self.pipeline}/{self.name}"
