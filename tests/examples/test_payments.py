import json
import random
from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from datastreams import pipeline
from datastreams.testing import Driver
from sourcesink.payments import processors, streams

OUTPUTS = (streams.transactions, streams.patterns, streams.rewards, streams.correlated)


def buy(driver, item="Cable", date="2022-03-19T16:05:09", key=None, **changes):
    sent = {
        "firstName": "First",
        "lastName": "Last",
        "cardNumber": "4000-1234-5678-9010",
        "customerId": "c1",
        "itemPurchased": item,
        "quantity": 3,
        "price": 0.7,
        "purchaseDate": date,
        "zipCode": "01234",
    }
    driver.send_bytes(streams.incoming, key, json.dumps(sent | changes).encode())


def wire(driver, topic):
    records = driver._logs[topic.name].records
    return [json.loads(record.value(), parse_float=Decimal) for record in records]


def test_what_is_on_the_wire():
    driver = Driver(streams.payments)
    buy(driver, "Computer", price=999.99, quantity=1, orderId="o1", unknown=1)
    buy(driver, "Laptop Bag", "2022-03-19T16:25:09", key=b"\xff")
    buy(driver, "Bag", "2022-03-19T16:25:10", customerId="c2")
    assert wire(driver, streams.transactions)[0] == {
        "firstName": "First",
        "lastName": "Last",
        "cardNumber": "xxxx-xxxx-xxxx-9010",
        "customerId": "c1",
        "itemPurchased": "Computer",
        "orderId": "o1",
        "quantity": 1,
        "price": Decimal("999.99"),
        "purchaseDate": "2022-03-19T16:05:09Z",
        "zipCode": "01234",
    }
    assert wire(driver, streams.patterns)[0] == {
        "zipCode": "01234",
        "item": "Computer",
        "date": "2022-03-19T16:05:09Z",
    }
    assert [key for key, _ in driver.read(streams.rewards)] == ["c1", "c1", "c2"]
    assert wire(driver, streams.rewards)[1] == {
        "customerName": "Last,First",
        "purchaseTotal": Decimal("2.1"),
        "currentRewardPoints": 2,
        "totalRewardPoints": 1001,
    }
    assert driver.lookup("points", "c2").total_reward_points == 2
    assert wire(driver, streams.correlated) == [
        {
            "customerName": "First Last",
            "itemsPurchased": ["Computer", "Laptop Bag"],
            "totalAmount": Decimal("1002.09"),
            "firstPurchaseTime": "2022-03-19T16:05:09Z",
            "secondPurchaseTime": "2022-03-19T16:25:09Z",
        }
    ]


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        ("Mar 19, 2022 4:05:09 PM", "2022-03-19T16:05:09+01:00"),
        ("Mar 19, 2022, 4:05:09\u202fPM", "2022-03-19T16:05:09+01:00"),
        ("Jul 1, 2022 12:00:00 AM", "2022-07-01T00:00:00+02:00"),
        (" 2022-03-19 16:05:09 ", "2022-03-19T16:05:09+01:00"),
        ("2022-03-19T16:05:09.500-05:00", "2022-03-19T16:05:09.500000-05:00"),
    ],
)
def test_dates_as_they_come(settings, text, iso):
    settings.TIME_ZONE = "Europe/Warsaw"
    driver = Driver(streams.payments)
    buy(driver, date=text)
    assert wire(driver, streams.patterns)[0]["date"] == iso


@pytest.mark.parametrize("card", ["4000 1234 5678 9010", "4000123459010", "4" * 15 + "9010"])
def test_no_card_number_reaches_any_other_topic(card):
    driver = Driver(streams.payments)
    buy(driver, "Computer", key=card.encode(), cardNumber=card)
    assert wire(driver, streams.transactions)[0]["cardNumber"] == "xxxx-xxxx-xxxx-9010"
    others = [log for name, log in driver._logs.items() if name != streams.incoming.name]
    assert not [r for log in others for r in log.records if card[:12] in repr(r)]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"cardNumber": "1234"}, "13 to 19 digits"),
        ({"date": "19/03/2022"}, "purchaseDate must be"),
        ({"price": "1e999999"}, "price must be"),
        ({"quantity": "three"}, "$.quantity"),
    ],
)
def test_bad_input_is_one_clear_dead_letter(changes, words):
    driver = Driver(streams.payments)
    buy(driver, **changes)
    [letter] = driver.dead_letters
    assert words in letter.error
    assert [driver.read(topic) for topic in OUTPUTS] == [[]] * 4


def test_a_late_purchase_still_earns_its_points():
    driver = Driver(streams.payments)
    for time in ("16:00", "17:00", "16:24"):
        buy(driver, "Bag", f"2022-03-19T{time}")
    assert "is late" in driver.dead_letters[0].error
    assert driver.lookup("points", "c1").total_reward_points == 6


@pytest.mark.parametrize("seed", range(3))
def test_the_processor_api_and_the_dsl_agree(seed):
    results = []
    for declared in (streams.payments, pipeline("by-processors")(processors.build)):
        driver, rng = Driver(declared), random.Random(seed)
        for minute in range(0, 600, 4):
            date = datetime.fromisoformat("2022-03-19") + timedelta(
                minutes=minute - rng.randrange(9)
            )
            item = rng.choice(["Computer", "Bag", "Computer Bag", "Cable"])
            buy(driver, item, date.isoformat(), customerId=rng.choice("abc"), quantity=minute)
        assert driver.parked == []
        results.append([sorted(map(repr, driver.read(topic))) for topic in OUTPUTS])
    assert results[0] == results[1]
    assert len(results[0][3]) > 20
