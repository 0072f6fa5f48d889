"""Product search and cashback wallets, on tables of a legacy system that knows of neither."""

from django.conf import settings

from datastreams import Flow, Topic, capture, pipeline
from datastreams.formats import INT64, Json, Text
from datastreams.sinks import ModelSink
from sourcesink.retail import earnings, sales, search
from sourcesink.retail.models import Customer, Expense, IndexedProduct, LineItem, Product, Sale

UPDATES = "retail.updates.public"
customer_changes = capture(Customer, topic=f"{UPDATES}.customer", key=int)
product_changes = capture(Product, topic=f"{UPDATES}.product", key=int)
sale_changes = capture(Sale, topic=f"{UPDATES}.sale", key=int, row=sales.SaleRow)
item_changes = capture(LineItem, topic=f"{UPDATES}.line_item", key=int, row=sales.ItemRow)

sale_totals = Topic(
    "retail.sale-aggregated", key=INT64, value=Json(sales.SaleTotal, decimals="string")
)
expense_events = Topic("retail.expense-event", key=Text(int), value=sales.ExpenseEvent)


@pipeline("product-search", threads=2)
def product_search(flow: Flow) -> None:
    documents = flow.table(product_changes).map_values(search.as_document)
    # Each name has a position of its own, so after a switch the other is filled from the start.
    if settings.SEARCH_URL:
        documents.to(search.index, name="index")
    else:
        documents.to(ModelSink(IndexedProduct), name="table")


@pipeline("cashback")
def cashback(flow: Flow) -> None:
    of_items = flow.stream(item_changes).process(sales.Items, name="items")[sales.Items.edits]
    of_sales = flow.stream(sale_changes).map_values(sales.sale_edit)
    edits = of_items.merge(of_sales).group_by_key()
    baskets = edits.aggregate(sales.Basket, add=sales.apply, name="baskets")
    baskets.to_stream().flat_map(sales.expense_events).to(expense_events)

    sold = baskets.filter(sales.is_sold).map_values(sales.as_sold).stored("sold")
    sold.map_values(sales.as_total).to(sale_totals)

    statuses = flow.stream(customer_changes).group_by_key()
    histories = statuses.aggregate(earnings.History, add=earnings.note_status, name="histories")
    earned = sold.join(histories, on=earnings.customer_of, name="earned")
    earned.map_values(earnings.as_expense).to(ModelSink(Expense))
