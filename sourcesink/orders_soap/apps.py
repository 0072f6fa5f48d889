from django.apps import AppConfig


class OrdersSoapConfig(AppConfig):
    name = "sourcesink.orders_soap"
    verbose_name = "Orders over SOAP"
