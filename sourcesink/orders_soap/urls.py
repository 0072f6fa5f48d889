from django.urls import path

from sourcesink.orders_soap.views import orders

urlpatterns = [path("ws/orders", orders)]
