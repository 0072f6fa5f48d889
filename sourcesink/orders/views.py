"""The receiving end of `database-to-rest`, which stands in for someone else's service."""

from typing import Any

import msgspec
from django.core.exceptions import RequestDataTooBig
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.exceptions import ParseError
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
    try:
        change = OrderChangeSerializer(data=msgspec.json.decode(request.body))
    except RequestDataTooBig:
        return Response({"detail": "The body is over DATA_UPLOAD_MAX_MEMORY_SIZE."}, status=413)
    except (ValueError, RecursionError) as error:
        raise ParseError(f"The body is not JSON in UTF-8: {error}") from error
    change.is_valid(raise_exception=True)
    arrival = Arrival.objects.create(
        operation=change.validated_data["payload"]["op"],
        idempotency_key=request.headers.get("Idempotency-Key", ""),
        body=request.body.decode(),
    )
    Arrival.objects.filter(pk__lte=arrival.pk - Arrival.KEPT).delete()
    return Response()
