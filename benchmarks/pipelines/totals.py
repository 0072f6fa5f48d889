"""The order-totals example on topics that Kafka Connect has written, as the twin reads them."""

from datastreams import Flow, Topic, pipeline
from datastreams.formats import Debezium, DebeziumKey
from sourcesink.globex.streams import totals
from sourcesink.globex.totals import ItemRow, OrderRow, Total, add_item, heading, remove_item

orders = Topic("connect.orders", key=DebeziumKey(int, "id"), value=Debezium(OrderRow))
items = Topic("connect.line_item", key=DebeziumKey(int, "id"), value=Debezium(ItemRow))


@pipeline("totals")
def order_totals(flow: Flow) -> None:
    headings = flow.table(orders).map_values(heading)
    joined = flow.table(items).join(headings, on=lambda item: item.order_id, name="items")
    by_order = joined.group_by_foreign_key()
    by_order.aggregate(Total, add=add_item, subtract=remove_item, name="totals").to(totals)
