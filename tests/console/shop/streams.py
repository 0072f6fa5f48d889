import time

import msgspec

from datastreams import Reject, Topic, pipeline
from datastreams.sinks import HttpSink, Setting
from datastreams.sinks.base import DatabaseFunction
from tests.console.shop.models import Booking, Opening


class Order(msgspec.Struct):
    number: int
    quantity: int


orders = Topic("orders", key=str, value=Order)


def book(record):
    if not Opening.objects.exists():
        raise Reject("The shop is closed.")
    time.sleep(0.01)
    Booking.objects.create(number=record.value.number, quantity=record.value.quantity)


@pipeline("to_warehouse")
def to_warehouse(flow):
    flow.stream(orders).to(HttpSink(Setting("RECEIVER_URL")))


@pipeline("to-books")
def to_books(flow):
    sink = DatabaseFunction(book)
    sink.batch_size = 20
    flow.stream(orders).to(sink)
