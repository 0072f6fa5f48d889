"""Keeps each order's total right as its items are added, changed, moved and deleted."""

from datastreams import Flow, Topic, capture, formats, pipeline
from sourcesink.globex.models import LineItem, Order
from sourcesink.globex.totals import ItemRow, OrderRow, Total, add_item, heading, remove_item

orders = capture(Order, topic="globex.updates.public.orders", key=int, row=OrderRow)
items = capture(LineItem, topic="globex.updates.public.line_item", key=int, row=ItemRow)
totals = Topic("globex.order-aggregated", key=formats.INT64, value=Total)


@pipeline("order-totals")
def order_totals(flow: Flow) -> None:
    headings = flow.table(orders).map_values(heading)
    (
        flow.table(items)
        .join(headings, on=lambda item: item.order_id, name="items")
        .group_by_foreign_key()
        .aggregate(Total, add=add_item, subtract=remove_item, name="totals")
        .to(totals)
    )
