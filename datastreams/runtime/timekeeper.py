"""A stage's part in stream time: it takes marks in, sends marks on, or both."""

from collections.abc import Mapping

import msgspec

from datastreams.dsl.graph import Context
from datastreams.dsl.internal import MARK, Frame
from datastreams.records import Raw
from datastreams.runtime.job import Job
from datastreams.runtime.partition import Partition
from datastreams.runtime.transactions import Output, Transactions
from datastreams.state.disk import prefix
from datastreams.state.store import CLOCK
from datastreams.state.time import NEVER, Mark, Progress, Sources, StreamClock, Watch, least


class Timekeeper:
    def __init__(
        self, job: Job, kafka: Transactions, context: Context, partitions: Mapping[int, Partition]
    ) -> None:
        self._stage, self._kafka, self._context = job.stage, kafka, context
        self._partitions = partitions
        self.clocks = {number: StreamClock() for number in partitions}
        self.merge_time = dict.fromkeys(partitions, NEVER)
        #: For a stage that reads a source topic.
        self.watches = {number: Watch() for number in partitions}
        self.unread: list[Raw] = []
        self._progress: dict[int, Sources[Progress]] = {}
        self._sent: Mark | None = None
        topics = [job.stage.topic, *job.stage.marks_to] if job.stage.marks_to else []
        self._counts = {topic.name: len(kafka.ends(topic.name, "latest")) for topic in topics}

    def load(self) -> None:
        for number in self._partitions if self._stage.senders else ():
            self._context.prefix = prefix(number)
            if saved := self._context.stores[self._stage.stores[0].name].get(CLOCK):
                self.clocks[number] = msgspec.msgpack.decode(saved, type=StreamClock)

    def advance(self) -> None:
        """Take in the marks that all earlier records have run before, and move stream time."""
        marks, self.unread = self.unread, []
        if not self._stage.senders:
            return
        for raw in marks:
            if raw.offset() >= self._partitions[raw.partition()].next:
                self.unread.append(raw)
            else:
                frame = msgspec.json.decode(raw.value() or b"", type=Frame)
                self.clocks[raw.partition()].add(msgspec.json.decode(frame.value, type=Mark))
        senders = self._stage.senders
        ends = {name: self._kafka.ends(name, "latest") for name in set().union(*senders.values())}
        store = self._context.stores[self._stage.stores[0].name]
        for number, clock in self.clocks.items():
            self._progress[number] = clock.progress(senders, ends)
            self.merge_time[number] = clock.advance(self._progress[number], ends)
            self._context.prefix = prefix(number)
            store.put(CLOCK, msgspec.msgpack.encode(clock))

    def _mark(self) -> Mark | None:
        name = self._stage.topic.name
        if not self._stage.senders:
            sources = {
                name: {
                    number: Progress(self._partitions[number].next, watch.time, watch.peak)
                    for number, watch in self.watches.items()
                }
            }
        elif views := list(self._progress.values()):
            held = sum(step.holds_back or 0 for step in self._stage.steps)
            sources = {source: {} for source in views[0]}
            for source, numbers in views[0].items():
                for number in numbers:
                    offset, time, peak = least(view[source][number] for view in views)
                    sources[source][number] = Progress(offset, time - held, peak - held)
        else:
            return None
        return Mark(name, sorted(self._partitions), self._counts[name], sources)

    @property
    def has_news(self) -> bool:
        return bool(self._stage.marks_to) and self._mark() not in (None, self._sent)

    def send(self, outputs: list[Output]) -> None:
        if self.has_news:
            self._sent = self._mark()
            frame = Frame(side=MARK, value=msgspec.Raw(msgspec.json.encode(self._sent)))
            value = msgspec.json.encode(frame)
            outputs += [
                (topic.name, value, None, number, None)
                for topic in self._stage.marks_to
                for number in range(self._counts[topic.name])
            ]
