from django.contrib import admin

from sourcesink.orders_soap.models import Call

admin.site.register(
    Call,
    list_display=["at", "kind", "product_name", "product_quantity", "order_state", "order_id"],
    list_filter=["kind"],
    readonly_fields=[field.name for field in Call._meta.fields],
    ordering=["-id"],
    has_add_permission=lambda self, request: False,
)
