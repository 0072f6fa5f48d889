from django.contrib import admin

from sourcesink.globex.models import LineItem, Order

admin.site.register(Order, list_display=["id", "customer_id", "order_status"], exclude=["order_ts"])
admin.site.register(LineItem, list_display=["id", "order_id", "product_code", "price", "quantity"])
