from typing import Any

import msgspec
from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html

from sourcesink.orders.models import Arrival, OrderProduct

admin.site.register(
    OrderProduct, list_display=["product_name", "product_quantity", "order_state", "id"]
)


def _column(arrival: Arrival, name: str) -> Any:
    change = msgspec.json.decode(arrival.body)["payload"]
    return (change.get("after") or change.get("before") or {}).get(name)


@admin.register(Arrival)
class ArrivalAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["at", "operation", "product", "quantity", "state"]
    list_filter = ["operation"]
    fields = ["at", "operation", "idempotency_key", "request"]
    ordering = ["-id"]

    def product(self, arrival: Arrival) -> Any:
        return _column(arrival, "product_name")

    def quantity(self, arrival: Arrival) -> Any:
        return _column(arrival, "product_quantity")

    def state(self, arrival: Arrival) -> Any:
        state = _column(arrival, "order_state")
        return OrderProduct.State(state).label if state in OrderProduct.State.values else state

    def request(self, arrival: Arrival) -> str:
        return format_html("<pre>{}</pre>", msgspec.json.format(arrival.body))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Arrival | None = None) -> bool:
        return False
