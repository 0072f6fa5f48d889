"""Masks card numbers, keeps reward points, and finds computers bought with a bag."""

from datetime import timedelta

from datastreams import Flow, Topic, pipeline
from sourcesink.payments import purchases as p

incoming = Topic("transaction", key=bytes, value=p.Transaction)
transactions = Topic("transactions", key=str, value=p.Purchase)
patterns = Topic("patterns", key=str, value=p.Pattern)
rewards = Topic("rewards", key=str, value=p.Reward)
correlated = Topic("correlated-transactions", key=str, value=p.Correlated)

WITHIN, GRACE = timedelta(minutes=20), timedelta(minutes=15)


@pipeline("payments")
def payments(flow: Flow) -> None:
    purchases = flow.stream(incoming, time=p.Transaction.time).map(p.masked)
    purchases.to(transactions)
    purchases.map_values(p.pattern).to(patterns)

    points = purchases.map_values(p.reward).group_by_key().reduce(p.add_points, name="points")
    points.to_stream().to(rewards)

    computers, bags = purchases.filter(p.is_computer), purchases.filter(p.is_bag)
    pairs = computers.join(bags, within=WITHIN, grace=GRACE, name="together")
    pairs.flat_map_values(p.correlate).to(correlated)
