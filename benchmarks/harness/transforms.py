"""Measures work from topics to topics, the same way for every side.

A pipeline of several hops has no single count of progress. So the backlog waits in an open
transaction while the side warms up, and the time runs from that commit to the last output.
"""

import time
from collections.abc import Callable, Mapping, Sequence

from confluent_kafka import KafkaException, Message

from benchmarks.harness import kafka
from benchmarks.harness.measuring import PATIENCE, WARM_UP, Figures, Process, WrongResult, check
from benchmarks.harness.run import Run

type Inputs = Mapping[str, Sequence[kafka.Record]]
type Outputs = Mapping[str, list[Message]]

#: Longer than any side's commit interval.
QUIET = 1.5


def transform(
    run: Run,
    start: Callable[[], Process],
    inputs: Inputs,
    outputs: Sequence[str],
    verify: Callable[[Outputs], None],
    *,
    warm_up: float = WARM_UP,
    partitions: int = kafka.PARTITIONS,
) -> Figures:
    """With no `warm_up` nothing is held back, and the time runs from the first output."""
    for name in outputs:
        kafka.create(run.prefix + name, partitions, {"message.timestamp.type": "LogAppendTime"})
    gate = kafka.producer({"transactional.id": run.prefix, "transaction.timeout.ms": 900_000})
    gate.init_transactions()
    gate.begin_transaction()
    measured = 0
    for name, records in inputs.items():
        early = int(len(records) * warm_up)
        run.load(name, records[:early], partitions)
        kafka.send(gate, run.prefix + name, records[early:])
        measured += len(records) - early
    if not warm_up:
        gate.commit_transaction()

    process = start()
    written = {run.prefix + name: partitions for name in outputs}
    process.reach(lambda: kafka.ends(written), 1)
    cpu = _settle(run, process, inputs, QUIET) if warm_up else process.cpu()
    began = time.time()
    if warm_up:
        gate.commit_transaction()

    used = _settle(run, process, inputs, QUIET)
    try:
        verify(results := {name: run.read(name) for name in outputs})
    except WrongResult:
        # It may only have paused.
        used = _settle(run, process, inputs, 10 * QUIET)
        verify(results := {name: run.read(name) for name in outputs})
    times = [message.timestamp()[1] / 1000 for some in results.values() for message in some]
    seconds = max(times) - (began if warm_up else min(times))
    return process.figures(measured, seconds, used - cpu)


def _settle(run: Run, process: Process, inputs: Inputs, quiet: float) -> float:
    """Wait until all is committed and nothing more is written. Return the CPU at the last write."""
    before, changed, cpu = -1, 0.0, 0.0
    while True:
        topics = kafka.partitions(run.prefix)
        for name in inputs:
            del topics[run.prefix + name]
        try:
            end = kafka.ends(topics)
        except KafkaException:  # a topic is just being made
            continue
        if end != before:
            before, changed, cpu = end, time.monotonic(), process.cpu()
        elif time.monotonic() - changed > quiet and kafka.ends(topics, "READ_COMMITTED") == end:
            return cpu
        process.check_running()
        check(time.monotonic() - changed < PATIENCE, "A transaction stays open.")
        time.sleep(0.25)
