"""The search page and the wallet page."""

from django.conf import settings
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from datastreams import Doubtful, Unavailable
from datastreams.web.credentials import credentials_required
from sourcesink.retail import search, wallets
from sourcesink.retail.api import MAX_TEXT
from sourcesink.retail.models import Customer

CUSTOMERS_SHOWN, SALES_SHOWN = 20, 100


def typed(request: HttpRequest, name: str) -> str:
    return request.GET.get(name, "").replace("\0", "").strip()[:MAX_TEXT]


@credentials_required
def products(request: HttpRequest) -> HttpResponse:
    q, found, outage = typed(request, "q"), [], ""
    try:
        found = search.find(q=q)
    except (Unavailable, Doubtful) as error:
        outage = str(error)
    context = {
        "q": q,
        "found": found,
        "cut": len(found) == search.MAX_RESULTS,
        "outage": outage,
        "in_server": bool(settings.SEARCH_URL),
    }
    return render(request, "retail/products.html", context, status=503 if outage else 200)


@credentials_required
def all_wallets(request: HttpRequest) -> HttpResponse:
    name = typed(request, "name")
    page = Paginator(wallets.customers_named(name), CUSTOMERS_SHOWN).get_page(
        typed(request, "page")
    )
    context = {"name": name, "page": page, "wallets": wallets.wallets_of(list(page))}
    return render(request, "retail/wallets.html", context)


@credentials_required
def one_wallet(request: HttpRequest, customer_id: int) -> HttpResponse:
    customers = [get_object_or_404(Customer, pk=customer_id)]
    context = {
        "wallet": wallets.wallets_of(customers)[0],
        "expenses": wallets.expenses_of(customers).order_by("-date", "-pk")[:SALES_SHOWN],
    }
    return render(request, "retail/wallet.html", context)
