"""The workloads with calls at one end: changed rows to REST and SOAP, and SOAP calls to rows."""

import contextlib
import json
import re
import time
import uuid
from collections import Counter, defaultdict
from typing import NamedTuple

import requests

from sourcesink.countries.service import FACTS
from sourcesink.countries.traffic import CALL
from tests.faults.checker import at_least_once, each_key, same, unfinished
from tests.faults.poison import is_poison
from tests.faults.workload import Tail, Workload
from tests.support.receiver import Reply

REST, SOAP = "database-to-rest", "database-to-soap"
ENVELOPE = b'<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>%s</Body></Envelope>'
TAKEN = Reply(200, ENVELOPE % b'<recordChangeResponse xmlns="urn:sourcesink:orders"/>')
REFUSED = Reply(500, ENVELOPE % b"<Fault><faultcode>Client</faultcode></Fault>")
#: A call that had begun when its process froze lands this soon after the thaw.
LATE_SECONDS = 3


class Call(NamedTuple):
    version: int
    replica: str
    at: float


def _change(envelope):
    row = envelope["after"]
    return row["id"], row["product_quantity"]


class Orders(Workload):
    """A row's quantity is its version, so the table itself says what was committed."""

    pipelines = (REST, SOAP)
    rate = 40

    def __init__(self, world, seed):
        super().__init__(world, seed)
        self.keys = [uuid.UUID(int=n) for n in range(50)]
        self.calls = {REST: defaultdict(list), SOAP: defaultdict(list)}
        self.idempotency_keys = defaultdict(set)
        self.cured = set()
        world.receiver.respond = self._respond

    def send(self, count):
        self.execute(
            "INSERT INTO order_product SELECT unnest(%s), 'Desk', 1 ON CONFLICT (id) "
            "DO UPDATE SET product_quantity = order_product.product_quantity + 1",
            [self.chance.sample(self.keys, count)],
        )
        self.acknowledged += count

    def _respond(self, request):
        self.world.receiver.requests.clear()
        _, replica, rest = request.path.split("/", 2)
        if rest == "soap":
            key, version = re.findall(r":?(?:id|productQuantity)>([^<]+)</", request.body.decode())
            sink, version = SOAP, int(version)
        else:
            sink, (key, version) = REST, _change(request.json["payload"])
        self.idempotency_keys[sink, key, version].add(request.headers["Idempotency-Key"])
        sick = is_poison("curable", key, version) and (sink, key, version) not in self.cured
        if sick or is_poison("hopeless", key, version):
            return REFUSED if sink == SOAP else 422
        self.calls[sink][key].append(Call(version, replica, time.monotonic()))
        return TAKEN

    def treat(self, letter):
        envelope = json.loads(bytes(letter.value))
        key, version = _change(envelope.get("payload", envelope))
        if is_poison("hopeless", key, version):
            return "discard"
        if is_poison("curable", key, version):
            self.cured.add((letter.pipeline, key, version))
            return "replay"
        return None

    def _versions(self, calls):
        """Leave out the one repeat that a thawed process may have had under way for this key."""
        versions, freezes = [], list(self.world.freezes)
        for call in list(calls):
            for freeze in freezes:
                replica, frozen, thawed = freeze
                if call.replica == replica and frozen <= call.at <= thawed + LATE_SECONDS:
                    freezes.remove(freeze)
                    if call.version in versions:
                        break
            else:
                versions.append(call.version)
        return versions

    def _judge(self, rule):
        expected = {
            key: [n for n in range(1, last + 1) if not is_poison("hopeless", key, n)]
            for key, last in self.app.sql("SELECT id::text, product_quantity FROM order_product")
        }
        for sink, calls in self.calls.items():
            got = {key: self._versions(each) for key, each in dict(calls).items()}
            yield from each_key(sink, rule, expected, got)

    def missing(self):
        return self._judge(unfinished)

    def violations(self):
        yield from self._judge(at_least_once)
        owners = {}
        for change, keys in dict(self.idempotency_keys).items():
            if len(keys) > 1:
                yield f"P3: {change} came with the idempotency keys {sorted(keys)}"
            if (other := owners.setdefault((change[0], min(keys)), change)) != change:
                yield f"P3: {change} and {other} share an idempotency key"


class Countries(Workload):
    """A call that got no reply of success may have made a row, or not."""

    pipelines = ("soap-to-db",)
    rate = 8

    def __init__(self, world, seed):
        super().__init__(world, seed)
        self.tried, self.answered, self.published = Counter(), Counter(), {}
        Tail(world, {"country-topic": self._note})

    def _note(self, key, value):
        call = json.loads(value)
        self.published[call["id"]] = call["name"]

    def send(self, count):
        for name in self.chance.choices(list(FACTS), k=count):
            self.tried[name] += 1
            with contextlib.suppress(requests.RequestException):
                url = f"{self.chance.choice(list(self.world.replicas)).url}/ws"
                options = {"headers": {"Content-Type": "text/xml"}, "auth": self.app.auth}
                requests.post(url, CALL.format(name), timeout=3, **options).raise_for_status()
                self.answered[name] += 1
                self.acknowledged += 1

    def missing(self):
        rows = dict(self.app.sql("SELECT id::text, name FROM country"))
        for name, count in (self.answered - Counter(rows.values())).items():
            yield f"P1: {count} answered calls have no row (country, key {name})"
        yield from each_key("country", same, dict(self.published), rows, None)

    def violations(self):
        rows = Counter(name for (name,) in self.app.sql("SELECT name FROM country"))
        for name, count in (rows - self.tried).items():
            yield f"P3: there are {count} more rows than calls (country, key {name})"
