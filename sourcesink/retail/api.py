"""The JSON endpoints."""

from collections import defaultdict
from decimal import Decimal
from typing import Any

import msgspec
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers as s
from rest_framework.decorators import api_view, renderer_classes
from rest_framework.exceptions import ParseError, ValidationError
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from datastreams import Doubtful, Unavailable
from sourcesink.retail import search, shop, wallets

MAX_TEXT = 200


class ExactNumbers(JSONRenderer):
    """Writes money as a number without making it a float."""

    def render(self, data: Any, *args: Any, **kwargs: Any) -> bytes:
        return msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode(data)


def text(meaning: str) -> s.CharField:
    return s.CharField(default="", allow_blank=True, max_length=MAX_TEXT, help_text=meaning)


def money(**options: Any) -> s.DecimalField:
    return s.DecimalField(None, decimal_places=None, coerce_to_string=False, **options)


def valid(given: s.Serializer[Any]) -> Any:
    given.is_valid(raise_exception=True)
    return given.validated_data


class SearchSerializer(s.Serializer[Any]):
    q = text("Words to find in the name or the description.")
    name = text("Words to find in the name.")
    description = text("Words to find in the description.")


class ProductSerializer(s.Serializer[Any]):
    name = s.CharField()
    description = s.CharField(allow_null=True)


@extend_schema(
    tags=["retail"], parameters=[SearchSerializer], responses=ProductSerializer(many=True)
)
@api_view(["GET"])
def search_products(request: Request) -> Response:
    """Find up to 100 products that have any of the words, best match first."""
    try:
        found = search.find(**valid(SearchSerializer(data=request.query_params)))
    except (Unavailable, Doubtful) as error:
        return Response({"detail": str(error)}, status=503)
    return Response(ProductSerializer(found, many=True).data)


class CustomerQuerySerializer(s.Serializer[Any]):
    name = text("Any part of the name, in any letter case.")
    page = s.IntegerField(default=0, min_value=0, max_value=10**9, help_text="From 0.")
    size = s.IntegerField(default=20, min_value=1, max_value=1000)


class CashbackSerializer(s.Serializer[Any]):
    amount = money()


class ExpenseSerializer(s.Serializer[Any]):
    sale_id = s.IntegerField()
    amount = money()
    earnedCashback = money(source="cashback")
    date = s.DateTimeField()


class CustomerSerializer(s.Serializer[Any]):
    customer_id = s.IntegerField()
    name = s.CharField()
    status = s.CharField()
    cashback = CashbackSerializer()
    expenses = ExpenseSerializer(many=True)


@extend_schema(
    tags=["retail"], parameters=[CustomerQuerySerializer], responses=CustomerSerializer(many=True)
)
@api_view(["GET"])
@renderer_classes([ExactNumbers])
def list_customers(request: Request) -> Response:
    """List customers by id, each with a wallet and the sales that filled it."""
    query = valid(CustomerQuerySerializer(data=request.query_params))
    start = query["page"] * query["size"]
    customers = list(wallets.customers_named(query["name"])[start : start + query["size"]])
    expenses = defaultdict(list)
    for expense in wallets.expenses_of(customers).order_by("pk"):
        expenses[expense.customer_id].append(expense)
    found = [
        {
            "customer_id": each.pk,
            "name": each.name,
            "status": each.status,
            "cashback": {"amount": sum((e.cashback for e in expenses[each.pk]), Decimal("0.00"))},
            "expenses": expenses[each.pk],
        }
        for each in customers
    ]
    return Response(CustomerSerializer(found, many=True).data)


class SimulationSerializer(s.Serializer[Any]):
    customer = s.IntegerField(default=None, allow_null=True, help_text="Any one, if left out.")
    count = s.IntegerField(default=1, min_value=1, max_value=1000)


class SimulatedSerializer(s.Serializer[Any]):
    customer = s.IntegerField()
    sales = s.ListField(child=s.IntegerField())


@extend_schema(
    tags=["retail"],
    request=SimulationSerializer,
    responses=SimulatedSerializer,
    examples=[OpenApiExample("Five sales", {"customer": 1000, "count": 5}, request_only=True)],
)
@api_view(["POST"])
def simulate(request: Request) -> Response:
    """Write sales of 1 to 5 products to the legacy tables, as the legacy system would."""
    # Any other site could have a browser post an empty form here, with its saved credentials.
    if not request.content_type.lower().startswith("application/json"):
        raise ParseError('Send application/json, such as {"customer": 1000, "count": 5}.')
    try:
        asked = valid(SimulationSerializer(data=request.data))
        sales = shop.sell(asked["customer"], asked["count"])
    except RecursionError:
        raise ParseError("The body is nested too deeply.") from None
    except shop.CannotSell as error:
        raise ValidationError({"detail": str(error)}) from None
    return Response({"customer": sales[0].customer_id, "sales": [sale.pk for sale in sales]})
