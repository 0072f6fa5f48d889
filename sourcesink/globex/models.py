"""A shop's tables. Nothing ties an item to its order but the number, as in the original."""

from typing import Any

from django.db import models
from django.db.models.functions import Now


class Timestamp(models.DateTimeField):
    """With no zone; it holds UTC."""

    def db_type(self, connection: Any) -> str:
        return "timestamp"


class Order(models.Model):
    id = models.BigAutoField(primary_key=True)
    customer_id = models.TextField()
    order_status = models.TextField(null=True, blank=True)
    order_ts = Timestamp(db_default=Now())

    class Meta:
        db_table = "globex_orders"

    def __str__(self) -> str:
        return f"Order {self.pk}"


class LineItem(models.Model):
    id = models.BigAutoField(primary_key=True)
    order_id = models.BigIntegerField(db_index=True)
    product_code = models.TextField()
    price = models.DecimalField(max_digits=8, decimal_places=2)
    quantity = models.IntegerField()

    class Meta:
        db_table = "globex_line_item"

    def __str__(self) -> str:
        return f"{self.quantity} x {self.product_code}"
