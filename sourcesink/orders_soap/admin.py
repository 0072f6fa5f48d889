from django.contrib import admin

from sourcesink.orders_soap.models import Call

admin.site.register(
    Call,
    list_display=["at", "kind", "product_name", "product_quantity", "order_state"],
    list_filter=["kind"],
    has_change_permission=lambda self, request, obj=None: False,
    ordering=["-id"],
    has_add_permission=lambda self, request: False,
)
