"""From a list of partitions to an assignment that is ready to run: the one path of recovery."""

from collections.abc import Callable, Sequence

from confluent_kafka import Consumer
from django.db import close_old_connections

from datastreams.dsl.internal import InternalTopic
from datastreams.errors import Blocked
from datastreams.kafka import cluster
from datastreams.runtime.assignment import Assignment
from datastreams.runtime.delivery import Delivery
from datastreams.runtime.job import Job
from datastreams.runtime.ledger import Ledger
from datastreams.runtime.partition import Partition
from datastreams.runtime.stateful import StatefulTransform
from datastreams.runtime.transactions import Transactions
from datastreams.runtime.transform import Transform
from datastreams.runtime.writer import Writer
from datastreams.sinks.base import BatchSink, DatabaseSink, Sink


def dlt_name(topic: str) -> str:
    return f"{topic}-dlt"


def make_topics(job: Job) -> cluster.TopicInfo:
    """Make the stage's topics and first positions, and return what its input is now."""
    pipeline, stage = job.pipeline, job.stage
    for topic in stage.outputs:
        topic.ensure()
    info = stage.topic.ensure()
    if pipeline.dlt:
        cluster.ensure(dlt_name(stage.topic.name), info.partitions, {})
    # All at once, or a later stage would skip what an earlier one has written meanwhile.
    for each in pipeline.stages if pipeline.start == "now" else ():
        ledger = Ledger(pipeline.name, each.name)
        if not (isinstance(each.topic, InternalTopic) or ledger.exists()):
            found = each.topic.ensure()
            ends = cluster.offsets(each.topic.name, range(found.partitions), "latest")
            ledger.begin_at(each.topic.name, found.id, ends)
    return info


def assemble(
    job: Job,
    partitions: Sequence[Partition],
    all_partitions: int,
    transactions: Callable[[], Transactions],
    threads: int,
) -> Assignment:
    if job.stage.delivery is None:
        plain = not (job.stage.stores or job.stage.timed_reads)
        return (Transform if plain else StatefulTransform)(job, partitions, transactions())
    sink = job.stage.delivery.sink
    if isinstance(sink, DatabaseSink):
        return Writer(job, partitions, sink, all_partitions)
    assert isinstance(sink, Sink | BatchSink)
    return Delivery(job, partitions, sink, all_partitions, threads)


def start(job: Job, info: cluster.TopicInfo, consumer: Consumer, numbers: list[int]) -> Assignment:
    topic = job.stage.topic.name
    earliest = cluster.offsets(topic, numbers, "earliest")
    partitions = job.ledger.claim(topic, info.id, earliest)
    close_old_connections()  # Kafka may be slow, and other threads need the connection
    assignment = assemble(
        job,
        partitions,
        info.partitions,
        lambda: Transactions(consumer, job.group, topic, numbers),
        job.pipeline.threads,
    )
    close_old_connections()
    try:
        latest = cluster.offsets(topic, numbers, "uncommitted")
        for number, partition in assignment.partitions.items():
            _check_gap(job, partition, earliest[number], latest[number])
    except BaseException:
        assignment.close()
        raise
    return assignment


def _check_gap(job: Job, partition: Partition, earliest: int, latest: int) -> None:
    place = f"{job.stage.topic.name}[{partition.number}]"
    if partition.start < earliest:
        gap = f"Offsets {partition.start} to {earliest - 1} of {place} expired unread"
    elif partition.next > latest:
        gap = f"{place} now ends at offset {latest}, before the saved position {partition.next}"
    else:
        return
    raise Blocked(f"{gap}. To accept the gap, run: streams reset {job.pipeline.name} --to unread")
