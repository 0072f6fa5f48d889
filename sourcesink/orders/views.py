"""The receiving end of `database-to-rest`, which stands in for someone else's service."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from sourcesink.orders.models import Arrival


class ChangeSerializer(serializers.Serializer[Any]):
    op = serializers.ChoiceField(Arrival.Operation.choices)
    before = serializers.DictField(allow_null=True, required=False)
    after = serializers.DictField(allow_null=True, required=False)


class OrderChangeSerializer(serializers.Serializer[Any]):
    payload = ChangeSerializer()


@extend_schema(request=OrderChangeSerializer, responses={200: None})
@api_view(["POST"])
def receive(request: Request) -> Response:
    """Take one change to `order_product`. The admin shows the latest as arrivals."""
    body = request.body
    change = OrderChangeSerializer(data=request.data)
    change.is_valid(raise_exception=True)
    arrival = Arrival.objects.create(
        operation=change.validated_data["payload"]["op"],
        idempotency_key=request.headers.get("Idempotency-Key", ""),
        body=body.decode(errors="replace"),
    )
    Arrival.objects.filter(pk__lte=arrival.pk - Arrival.KEPT).delete()
    return Response()
