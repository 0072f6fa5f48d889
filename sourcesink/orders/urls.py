from django.urls import path

from sourcesink.orders.views import receive

urlpatterns = [path("rest/orderproduct", receive)]
