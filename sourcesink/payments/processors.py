"""The same pipeline on the Processor API. Put `@pipeline("payments")` on `build` to run it."""

from datetime import datetime

from datastreams import Child, Flow, Processor, Store
from sourcesink.payments import purchases as p
from sourcesink.payments import streams
from sourcesink.payments.streams import GRACE, WITHIN

KEPT = 2 * WITHIN + GRACE


class Rewards(Processor[str, p.Purchase]):
    last = Store("last-reward", key=str, value=p.Reward)
    patterns = Child(key=str, value=p.Pattern)
    rewards = Child(key=str, value=p.Reward)

    def process(self, key: str, value: p.Purchase) -> None:
        reward = p.reward(value)
        if earlier := self.last.get(key):
            reward = p.add_points(earlier, reward)
        self.last.put(key, reward)
        self.forward(self.patterns, key, p.pattern(value))
        self.forward(self.rewards, key, reward)


class Together(Processor[str, p.Purchase]):
    recent = Store("recent", key=str, value=list[p.Purchase])
    pairs = Child(key=str, value=tuple[p.Purchase, p.Purchase])

    def process(self, key: str, value: p.Purchase) -> None:
        recent = self.recent.get(key) or []
        for other in recent:
            if abs(other.purchase_date - value.purchase_date) <= WITHIN:
                for computer, bag in ((value, other), (other, value)):
                    if p.is_computer(computer) and p.is_bag(bag):
                        self.forward(self.pairs, key, (computer, bag))
        self.recent.put(key, [*recent, value])
        self.schedule(key, value.purchase_date + KEPT)

    def on_timer(self, key: str, at: datetime) -> None:
        if rest := [each for each in self.recent.get(key) or [] if each.purchase_date + KEPT > at]:
            self.recent.put(key, rest)
        else:
            self.recent.delete(key)


def build(flow: Flow) -> None:
    purchases = flow.stream(streams.incoming, time=p.Transaction.time).map(p.masked)
    purchases.to(streams.transactions)

    children = purchases.process(Rewards, name="rewards")
    children[Rewards.patterns].to(streams.patterns)
    children[Rewards.rewards].to(streams.rewards)

    wanted = purchases.filter(lambda each: p.is_computer(each) or p.is_bag(each))
    pairs = wanted.process(Together, name="together")[Together.pairs]
    pairs.flat_map_values(p.correlate).to(streams.correlated)
