import random
from decimal import Decimal

from django.utils import timezone

from sourcesink.payments.purchases import Transaction
from sourcesink.payments.streams import incoming

PRICES = {
    "Laptop Computer": "1249.00",
    "Shoulder Bag": "59.90",
    "Keyboard": "34.50",
    "Monitor": "219.99",
    "Cable": "4.75",
}


def step(url: str) -> None:
    number, item = random.randint(1, 200), random.choice(list(PRICES))
    purchase = Transaction(
        first_name="Customer",
        last_name=str(number),
        card_number=f"4000-0000-0000-{number:04}",
        customer_id=f"customer-{number}",
        item_purchased=item,
        quantity=random.randint(1, 3),
        price=Decimal(PRICES[item]),
        purchase_date=timezone.now().isoformat(timespec="seconds"),
        zip_code=str(10_000 + number),
    )
    incoming.publish(purchase.customer_id.encode(), purchase)
