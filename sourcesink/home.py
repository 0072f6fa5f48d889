"""The page that `dev` opens on."""

from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render

from datastreams.web.credentials import credentials_required


class Example(NamedTuple):
    title: str
    summary: str
    pipelines: list[str]
    links: dict[str, str] = {}


EXAMPLES = [
    Example(
        "Database to REST",
        "Each change to the orders table arrives as a POST.",
        ["database-to-rest"],
        {"Orders": "/admin/orders/orderproduct/", "Arrivals": "/admin/orders/arrival/"},
    ),
    Example(
        "SOAP to database",
        "Each call to the countries service becomes a row, exactly once.",
        ["soap-to-db"],
        {"WSDL": "/ws/countries.wsdl", "Rows": "/admin/countries/country/"},
    ),
    Example("Event to file", "Each flight on a topic becomes a file.", ["event-to-file"]),
    Example(
        "Database to SOAP",
        "The same order changes, as calls to a SOAP service.",
        ["database-to-soap"],
        {"WSDL": "/ws/orders?wsdl"},
    ),
    Example(
        "Payments",
        "Masks card numbers, keeps reward points, and joins purchases that are close in time.",
        ["payments"],
    ),
    Example(
        "Globex",
        "Joins orders with their items, and keeps each total right through every edit.",
        ["order-totals"],
    ),
    Example(
        "Retail",
        "Adds product search and cashback wallets to legacy tables, which it only reads.",
        ["product-search", "cashback"],
        {"Search": "/products/", "Wallets": "/wallets/"},
    ),
    Example("Quotes", "Reads Avro quotes, and makes one-minute bars per symbol.", ["quotes"]),
]


def _page(request: HttpRequest) -> HttpResponse:
    return render(request, "sourcesink/home.html", {"examples": EXAMPLES})


def home(request: HttpRequest) -> HttpResponseBase:
    # The admin's "View site" leads here, so its login counts too.
    return _page(request) if request.user.is_staff else credentials_required(_page)(request)
