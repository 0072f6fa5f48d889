import uuid

from django.db import models
from django.db.models.functions import Now


class OrderProduct(models.Model):
    class State(models.IntegerChoices):
        OPEN = 0
        PAID = 1
        SENT = 2

    # The database has a default too, for rows typed in psql.
    id = models.UUIDField(
        primary_key=True,
        default=uuid.uuid4,
        db_default=models.Func(function="gen_random_uuid"),
        editable=False,
    )
    product_name = models.CharField(max_length=255)
    product_quantity = models.IntegerField()
    order_state = models.IntegerField(choices=State, null=True, blank=True)

    class Meta:
        db_table = "order_product"

    def __str__(self) -> str:
        return f"{self.product_quantity} x {self.product_name}"


class Arrival(models.Model):
    """A request that `/rest/orderproduct` has received. Only the latest are kept."""

    KEPT = 1000

    class Operation(models.TextChoices):
        BACKFILL = "r"
        INSERT = "c"
        UPDATE = "u"
        DELETE = "d"

    id = models.BigAutoField(primary_key=True)
    at = models.DateTimeField("arrived", db_default=Now())
    operation = models.CharField(max_length=1, choices=Operation)
    idempotency_key = models.TextField(blank=True)
    #: As it came, since `jsonb` would reorder the fields and refuse some texts.
    body = models.TextField()

    def __str__(self) -> str:
        return f"Arrival {self.pk}"
