"""What the examples lack: a sink that is not idempotent, and steps that fail after writing."""

import msgspec

from datastreams import Child, Processor, Reject, Store, pipeline
from datastreams.sinks import DatabaseFunction
from sourcesink.payments.streams import transactions
from tests.faults.models import Line
from tests.faults.poison import is_poison

#: One purchase in this many goes to the journal, whose sink writes a row at a time.
SAMPLE = 10


class Counted(msgspec.Struct):
    number: int
    count: int


class Count(Processor):
    counts = Store("counts", key=str, value=int)
    counted = Child(key=str, value=Counted)

    def process(self, key, value):
        count = (self.counts.get(key) or 0) + 1
        self.counts.put(key, count)
        self.forward(self.counted, key, Counted(value.order_id, count))
        if is_poison("count", key, value.order_id):
            raise Reject("poison")


def append(record):
    Line.objects.create(customer=record.key, number=record.value.number, count=record.value.count)
    if is_poison("append", record.key, record.value.number):
        raise Reject("poison")


@pipeline("journal")
def journal(flow):
    sample = flow.stream(transactions).filter(lambda purchase: purchase.order_id % SAMPLE == 0)
    sample.process(Count, name="count")[Count.counted].to(DatabaseFunction(append))
