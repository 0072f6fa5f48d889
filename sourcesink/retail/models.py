"""Four legacy tables, which the pipelines only read, and the two tables that they write."""

from typing import Any

from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVector
from django.db import models
from django.db.models.functions import Now

#: The legacy tables name each other, but nothing makes them keep to it.
LOOSE: dict[str, Any] = {"on_delete": models.DO_NOTHING, "db_constraint": False}


class TimestampField(models.DateTimeField):
    """PostgreSQL's `timestamp`, which has no zone. The legacy system keeps UTC in it."""

    def db_type(self, connection: Any) -> str:
        return "timestamp"


class Customer(models.Model):
    customer_id = models.BigAutoField(primary_key=True)
    name = models.CharField(max_length=255)
    status = models.CharField(max_length=255, help_text="silver, gold or platinum")

    class Meta:
        db_table = "customer"

    def __str__(self) -> str:
        return self.name


class Product(models.Model):
    product_id = models.BigAutoField(primary_key=True)
    name = models.CharField(max_length=255)
    description = models.TextField(null=True, blank=True)
    price = models.DecimalField(max_digits=8, decimal_places=2, null=True, blank=True)

    class Meta:
        db_table = "product"

    def __str__(self) -> str:
        return self.name


class Sale(models.Model):
    sale_id = models.BigAutoField(primary_key=True)
    customer = models.ForeignKey(Customer, **LOOSE)
    date = TimestampField(db_default=Now())

    class Meta:
        db_table = "sale"

    def __str__(self) -> str:
        return f"Sale {self.pk}"


class LineItem(models.Model):
    line_item_id = models.BigAutoField(primary_key=True)
    sale = models.ForeignKey(Sale, **LOOSE)
    product = models.ForeignKey(Product, **LOOSE)
    price = models.DecimalField(max_digits=8, decimal_places=2)
    quantity = models.IntegerField()

    class Meta:
        db_table = "line_item"

    def __str__(self) -> str:
        return f"Item {self.pk}"


def words_of(column: str) -> SearchVector:
    return SearchVector(column, config="english")


class IndexedProduct(models.Model):
    """What `product-search` writes if there is no search server."""

    product_id = models.BigIntegerField(primary_key=True)
    name = models.TextField()
    description = models.TextField(null=True)

    class Meta:
        indexes = [
            GinIndex(words_of("name"), name="retail_name_words"),
            GinIndex(words_of("description"), name="retail_description_words"),
        ]

    def __str__(self) -> str:
        return self.name


class Expense(models.Model):
    """What `cashback` writes for each sale. A customer's wallet is the sum of these."""

    sale_id = models.BigIntegerField(primary_key=True)
    customer_id = models.BigIntegerField(db_index=True)
    date = models.DateTimeField()
    amount = models.DecimalField(max_digits=24, decimal_places=2)
    status = models.TextField()
    cashback = models.DecimalField(max_digits=24, decimal_places=2)

    def __str__(self) -> str:
        return f"Sale {self.pk}"
