"""The workloads that enter through Kafka: purchases and flights."""

import json
import uuid
from collections import defaultdict
from datetime import UTC, datetime
from itertools import accumulate

import msgspec

from tests.faults.checker import each_key, exactly_once, same, unfinished
from tests.faults.poison import is_poison
from tests.faults.streams import SAMPLE
from tests.faults.workload import Feed, Tail, Workload

GARBAGE = b"\xff garbage"
CARD = "4000123456789010"
PURCHASE = (
    '{"firstName":"F","lastName":"%s","cardNumber":"%s","customerId":"%s","itemPurchased":"%s",'
    '"orderId":%d,"quantity":1,"price":%d.50,"purchaseDate":"%s","zipCode":"1"}'
)
#: By a purchase's number among its customer's, modulo `CYCLE`. All the rest are cables.
ITEMS, CYCLE = {7: "Computer", 9: "Bag"}, 200


def _price(number):
    return number % 89 + 1


class Purchases(Workload):
    """Each customer's purchases are numbered from 1."""

    pipelines = ("payments", "journal")
    rate = 400

    def __init__(self, world, seed):
        super().__init__(world, seed)
        self.sent = dict.fromkeys((f"c{n}" for n in range(100)), 0)
        self.dated = defaultdict(lambda: {"Computer": [], "Bag": []})
        self.masked, self.points, self.pairs = (defaultdict(list) for _ in range(3))
        self.feed = Feed(self.app, "transaction")
        self.flush = self.feed.flush

        def keep(outputs, field):
            return lambda key, value: outputs[key.decode()].append(
                field(msgspec.json.decode(value))
            )

        def times(pair):
            sides = (pair["firstPurchaseTime"], pair["secondPurchaseTime"])
            return tuple(datetime.fromisoformat(each).timestamp() for each in sides)

        readers = {
            "transactions": keep(self.masked, lambda value: value["orderId"]),
            "rewards": keep(self.points, lambda value: value["totalRewardPoints"]),
            "correlated-transactions": keep(self.pairs, times),
        }
        Tail(world, readers)

    def send(self, count):
        now = datetime.now(UTC)
        for key in self.chance.choices(list(self.sent), k=count):
            self.sent[key] = number = self.sent[key] + 1
            if is_poison("garbage", key, number):
                self.feed.add(key, GARBAGE)
            card = "typo" if is_poison("typo", key, number) else CARD
            item = ITEMS.get(number % CYCLE, "Cable")
            if item != "Cable":
                self.dated[key][item].append(now.timestamp())
            self.feed.add(key, PURCHASE % (key, card, key, item, number, _price(number), now))
        self.acknowledged += count

    def treat(self, letter):
        value = bytes(letter.value)
        if letter.pipeline == "journal":
            return "discard" if letter.error.endswith("poison") else None
        if b'"typo"' in value:
            return value.decode().replace("typo", CARD)
        return "discard" if value == GARBAGE else None

    def _sequences(self):
        numbers = {key: range(1, last + 1) for key, last in self.sent.items()}
        yield "transactions", numbers, dict(self.masked)
        points = {key: list(accumulate(map(_price, each))) for key, each in numbers.items()}
        yield "rewards", points, dict(self.points)
        expected, lines = {}, defaultdict(list)
        for key, each in numbers.items():
            counted = [n for n in each[SAMPLE - 1 :: SAMPLE] if not is_poison("count", key, n)]
            expected[key] = [
                (n, count) for count, n in enumerate(counted, 1) if not is_poison("append", key, n)
            ]
        for key, *line in self.app.sql("SELECT customer,number,count FROM faults_line ORDER BY id"):
            lines[key].append(tuple(line))
        yield "journal", expected, lines

    def missing(self):
        for what, expected, got in self._sequences():
            yield from each_key(what, unfinished, expected, got)
        pairs = {
            key: sorted((c, b) for c in at["Computer"] for b in at["Bag"] if abs(c - b) <= 1200)
            for key, at in self.dated.items()
        }
        got = {key: sorted(each) for key, each in dict(self.pairs).items()}
        yield from each_key("correlated-transactions", same, pairs, got, [])

    def violations(self):
        for what, expected, got in self._sequences():
            yield from each_key(what, exactly_once, expected, got)


class Flights(Workload):
    """A flight's `length` is its version."""

    pipelines = ("event-to-file",)
    rate = 40

    def __init__(self, world, seed):
        super().__init__(world, seed)
        self.sent = dict.fromkeys((str(uuid.UUID(int=n)) for n in range(100)), 0)
        self.moved = defaultdict(list)
        self.feed = Feed(self.app, "flight-source-topic")
        self.flush = self.feed.flush
        Tail(world, {"flight-topic": self._note})

    def _note(self, key, value):
        self.moved[key.decode()].append(json.loads(value)["length"])

    def send(self, count):
        for key in self.chance.choices(list(self.sent), k=count):
            self.sent[key] += 1
            if is_poison("flight", key, self.sent[key]):
                self.feed.add(key, GARBAGE)
            trip = {"from": "Oslo", "to": "Zürich", "airline": "Demo Jet", "price": 99.5}
            self.feed.add(key, json.dumps({"id": key, "length": self.sent[key], **trip}))
        self.acknowledged += count

    def treat(self, letter):
        return "discard" if bytes(letter.value) == GARBAGE else None

    def _versions(self):
        return {key: range(1, last + 1) for key, last in self.sent.items()}

    def missing(self):
        yield from each_key("flight-topic", unfinished, self._versions(), dict(self.moved))
        files = {
            path.name.removeprefix("Flight-"): json.loads(path.read_bytes())["length"]
            for path in (self.world.disk_outside / "flights").glob("Flight-*")
        }
        yield from each_key("files", same, self.sent, files, 0)

    def violations(self):
        return each_key("flight-topic", exactly_once, self._versions(), dict(self.moved))
