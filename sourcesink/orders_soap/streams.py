from datetime import UTC, datetime
from typing import Any

from datastreams import Change, Flow, pipeline
from datastreams.sinks import Setting, SoapSink
from sourcesink.orders.streams import order_changes
from sourcesink.orders_soap.contract import WSDL, OrderChange

KINDS = {"r": "backfill", "c": "insert", "u": "update", "d": "delete"}


def as_call(change: Change[Any]) -> OrderChange:
    row: Any = change.after or change.before
    return OrderChange(
        kind=KINDS[change.op],
        changed_at=datetime.fromtimestamp(change.source.ts_ms / 1000, UTC),
        id=row.id,
        product_name=row.product_name,
        product_quantity=row.product_quantity,
        order_state=row.order_state,
    )


@pipeline("database-to-soap")
def database_to_soap(flow: Flow) -> None:
    flow.stream(order_changes).map_values(as_call).to(
        SoapSink(WSDL, "recordChange", url=Setting("SOAP_ENDPOINT_URL"))
    )
