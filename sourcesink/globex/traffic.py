import random
from decimal import Decimal

from django.db import transaction

from sourcesink.globex.models import LineItem, Order

KEPT = 200


@transaction.atomic
def step(url: str) -> None:
    """Place an order, change or move an earlier item, and delete what is old."""
    order = Order.objects.create(customer_id=f"customer-{random.randint(1, 50)}")
    for _ in range(random.randint(1, 4)):
        LineItem.objects.create(
            order_id=order.pk,
            product_code=f"P-{random.randint(100, 999)}",
            price=Decimal(random.randint(100, 9999)).scaleb(-2),
            quantity=random.randint(1, 3),
        )
    ours = Order.objects.filter(customer_id__startswith="customer-").order_by("-pk")
    earlier = LineItem.objects.filter(order_id__in=ours.values("pk")[:10]).order_by("?")[:1]
    change = random.choice([{"quantity": random.randint(1, 9)}, {"order_id": order.pk}])
    LineItem.objects.filter(pk__in=earlier.values("pk")).update(**change)
    old = list(ours.values_list("pk", flat=True)[KEPT:])
    LineItem.objects.filter(order_id__in=old).delete()
    Order.objects.filter(pk__in=old).delete()
