"""Stands in for the legacy system: the only code here that writes to its tables."""

import random
from typing import Any

from django.db import transaction

from sourcesink.retail.models import Customer, LineItem, Product, Sale
from sourcesink.retail.router import legacy_database


class CannotSell(Exception):
    """The message says what is missing."""


def sell(customer_id: int | None, count: int) -> list[Sale]:
    """Make sales of 1 to 5 products, 1 to 3 of each, to this customer or to any one."""
    customers = Customer.objects.all()
    if customer_id is None:
        customer, missing = customers.order_by("?").first(), "There are no customers."
    else:
        customer = customers.filter(pk=customer_id).first()
        missing = f"There is no customer {customer_id}."
    if customer is None:
        raise CannotSell(missing)
    priced = Product.objects.filter(price__isnull=False).order_by("?")
    prices: list[Any] = list(priced.values_list("pk", "price")[: 5 * count])
    if not prices:
        raise CannotSell("There is no product with a price.")
    with transaction.atomic(using=legacy_database()):
        sales = Sale.objects.bulk_create(Sale(customer=customer) for _ in range(count))
        LineItem.objects.bulk_create(
            LineItem(sale=sale, product_id=product, price=price, quantity=random.randint(1, 3))
            for sale in sales
            for product, price in random.sample(prices, random.randint(1, min(5, len(prices))))
        )
    return sales
