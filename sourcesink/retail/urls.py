from django.urls import path

from sourcesink.retail import api, pages

urlpatterns = [
    path("products/", pages.products, name="products"),
    path("wallets/", pages.all_wallets, name="wallets"),
    path("wallets/<int:customer_id>/", pages.one_wallet, name="wallet"),
    path("products/search", api.search_products),
    path("customer", api.list_customers),
    path("simulate", api.simulate, name="simulate"),
]
