import random

from sourcesink.orders.models import OrderProduct

PRODUCTS = ["Desk", "Chair", "Lamp", "Shelf", "Monitor", "Keyboard", "Cable", "Notebook"]


def step(url: str) -> None:
    """Order four products, pay for them, send them and delete them."""
    made = OrderProduct.objects.bulk_create(
        OrderProduct(
            product_name=name,
            product_quantity=random.randint(1, 9),
            order_state=OrderProduct.State.OPEN,
        )
        for name in random.sample(PRODUCTS, 4)
    )
    orders = OrderProduct.objects.filter(pk__in=[order.pk for order in made])
    orders.update(order_state=OrderProduct.State.PAID)
    orders.update(order_state=OrderProduct.State.SENT)
    orders.delete()
