"""Reads customers from the legacy table, and their wallets from what `cashback` has written."""

from decimal import Decimal
from typing import NamedTuple

from django.db.models import Count, QuerySet, Sum

from sourcesink.retail.models import Customer, Expense


class Wallet(NamedTuple):
    customer: Customer
    sales: int = 0
    amount: Decimal = Decimal("0.00")


def customers_named(part: str) -> QuerySet[Customer]:
    return Customer.objects.filter(name__icontains=part).order_by("pk")


def expenses_of(customers: list[Customer]) -> QuerySet[Expense]:
    # No join, since the customers may be in another database.
    return Expense.objects.filter(customer_id__in=[customer.pk for customer in customers])


def wallets_of(customers: list[Customer]) -> list[Wallet]:
    groups = expenses_of(customers).values_list("customer_id")
    sums = {pk: rest for pk, *rest in groups.annotate(Count("pk"), Sum("cashback"))}
    return [Wallet(customer, *sums.get(customer.pk, ())) for customer in customers]
