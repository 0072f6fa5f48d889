"""Whatever one record holds, the records of other keys after it come out as they should."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datastreams.testing import Driver
from datastreams.workers import State
from sourcesink.countries import streams as countries
from sourcesink.flights import streams as flights
from sourcesink.globex import streams as globex
from sourcesink.payments import streams as payments
from sourcesink.quotes import streams as quotes
from sourcesink.retail import streams as retail
from tests.fuzz.damage import damaged
from tests.fuzz.samples import NOON, as_bytes, change

MILLIS = int(NOON.timestamp() * 1000)


def _id(n):
    return f"00000000-0000-0000-0000-{n:012}"


def country(n):
    row = {"id": _id(n), "name": "Spain", "population": 1, "capital": "Madrid", "currency": "EUR"}
    return [(countries.countries, _id(n).encode(), as_bytes(row))]


def flight(n):
    trip = {"id": _id(n), "from": "A", "to": "B", "length": 1, "airline": "C", "price": 9.5}
    return [(flights.new_flights, b"%d" % n, as_bytes(trip))]


def purchases(n):
    bought = {"firstName": "F", "lastName": "L", "cardNumber": "4000123456789010", "quantity": 1}
    bought |= {"customerId": f"c{n}", "price": 2.5, "purchaseDate": str(NOON), "zipCode": "1"}
    items = [bought | {"itemPurchased": item} for item in ("Computer", "Bag")]
    return [(payments.incoming, b"%d" % n, as_bytes(item)) for item in items]


def quote(n):
    prices = dict.fromkeys(("mid", "bid", "ask", "volatility"), 1.5)
    value = {"symbol": f"s{n}", "volume": 1, "time": MILLIS, "date": NOON.date(), **prices}
    return [(quotes.quotes, n.to_bytes(4), quotes.quotes.value.encode(value))]


def _row(topic, **row):
    return topic, as_bytes(dict([next(iter(row.items()))])), as_bytes(change(row))


def order(n):
    return [
        _row(globex.orders, id=n, customer_id="c", order_status=None, order_ts=MILLIS * 1000),
        _row(globex.items, id=n, order_id=n, product_code="p", price="1.50", quantity=1),
    ]


def sale(n):
    item = {"sale_id": n, "product_id": 1, "price": "1.50", "quantity": 1}
    return [
        _row(retail.customer_changes, customer_id=n, name="Shop", status="gold"),
        _row(retail.sale_changes, sale_id=n, customer_id=n, date=MILLIS * 1000),
        _row(retail.item_changes, line_item_id=n, **item),
    ]


#: The pipeline, its good records for a key, and the topic of its result if that is not its sink.
CASES = {
    "soap-to-db": (countries.soap_to_db, country, None),
    "event-to-file": (flights.event_to_file, flight, None),
    "payments": (payments.payments, purchases, payments.correlated),
    "quotes": (quotes.ingest_quotes, quote, quotes.quote_events),
    "order-totals": (globex.order_totals, order, globex.totals),
    "cashback": (retail.cashback, sale, None),
}


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=100)
@given(data=st.data())
def test_a_bad_record_costs_only_itself(name, data):
    pipeline, good, result = CASES[name]
    first = good(424242)
    index = data.draw(st.integers(0, len(first) - 1))
    topic, key, value = first[index]
    if data.draw(st.integers(0, 4)):
        value = data.draw(damaged(value))
    else:
        key = data.draw(st.none() | damaged(key))
    first[index] = topic, key, value

    with Driver(pipeline, partitions=1, now=NOON) as driver:

        def state():
            return len(driver.read(result) if result else driver.delivered()), len(driver.parked)

        for record in first:
            driver.send_bytes(*record)
        results, parked = state()
        for record in good(737373):
            driver.send_bytes(*record)
        assert state() == (results + 1, parked), driver.parked
        assert {each.assignment.status()[0] for each in driver.replicas} == {State.RUNNING}
