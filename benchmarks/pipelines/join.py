"""The join of the payments example, alone and from two topics."""

from operator import attrgetter

from datastreams import Flow, Topic, pipeline
from sourcesink.payments.purchases import Purchase, correlate
from sourcesink.payments.streams import GRACE, WITHIN, correlated

topics = [Topic(name, key=str, value=Purchase) for name in ("computers", "bags")]


@pipeline("join")
def windowed_join(flow: Flow) -> None:
    computers, bags = (flow.stream(topic, time=attrgetter("purchase_date")) for topic in topics)
    pairs = computers.join(bags, within=WITHIN, grace=GRACE, name="together")
    pairs.flat_map_values(correlate).to(correlated)
