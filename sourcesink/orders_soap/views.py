"""The receiving end of `database-to-soap`, which stands in for someone else's service."""

import msgspec

from datastreams.sources.soap import SoapCall, SoapFault, SoapSource
from sourcesink.orders_soap.contract import WSDL, OrderChange
from sourcesink.orders_soap.models import Call

orders = SoapSource(WSDL)


@orders.operation("recordChange")
def record_change(call: SoapCall[OrderChange]) -> dict[str, bool]:
    fields = msgspec.structs.asdict(call.body)
    fields["order_id"] = fields.pop("id")
    key = call.request.headers.get("Idempotency-Key", "")
    if len(key) > 255:
        raise SoapFault("The Idempotency-Key is over 255 characters long.")
    if key:
        row, new = Call.objects.get_or_create(idempotency_key=key, defaults=fields)
    else:
        row, new = Call.objects.create(**fields), True
    Call.objects.filter(pk__lte=row.pk - Call.KEPT).delete()
    return {"repeated": not new}
