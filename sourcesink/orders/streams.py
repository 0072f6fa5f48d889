"""Each change to the table `order_product` becomes a POST."""

from typing import Any

from datastreams import Change, Flow, Record, capture, pipeline
from datastreams.sinks import HttpSink, Request, Setting
from sourcesink.orders.models import OrderProduct

order_changes = capture(OrderProduct, topic="orderproduct-topic", all_columns=True)


def as_request(change: Record[Any, Change[Any]]) -> Request:
    return Request("POST", t"/rest/orderproduct", {"payload": change.value.envelope()})


@pipeline("database-to-rest", threads=64, dlt=True)
def database_to_rest(flow: Flow) -> None:
    flow.stream(order_changes).to(HttpSink(Setting("REST_ENDPOINT_URL"), as_request))
