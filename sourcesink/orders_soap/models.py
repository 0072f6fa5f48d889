from django.db import models
from django.db.models.functions import Now


class Call(models.Model):
    """A change that `/ws/orders` has received. Only the latest are kept."""

    KEPT = 1000

    id = models.BigAutoField(primary_key=True)
    at = models.DateTimeField("arrived", db_default=Now())
    idempotency_key = models.CharField(max_length=255, unique=True, null=True)
    kind = models.CharField(max_length=8)
    changed_at = models.DateTimeField()
    order_id = models.UUIDField()
    product_name = models.TextField()
    product_quantity = models.IntegerField()
    order_state = models.IntegerField(null=True)

    def __str__(self) -> str:
        return f"Call {self.pk}"
