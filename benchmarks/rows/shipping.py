"""How long a rolling upgrade holds each stream up, and how long `dev` takes to start again."""

import time

from benchmarks.harness import OURS, Figures, Run, at_most, benchmark
from tests.shipping.rolling import roll
from tests.shipping.three_streams import THREE
from tests.support.deployment import DATASTREAMS

HALTS = {name: f"{name} halts, seconds" for name in THREE.split(",")}


def rolling_upgrade(run: Run) -> Figures:
    return {HALTS[name]: seconds for name, seconds in roll(run).items()}


def second_start(run: Run) -> Figures:
    command = [DATASTREAMS, "dev", "--dir", run.dir / "dev", "--port", "{port}"]
    del run.env["DATABASE_URL"], run.env["KAFKA_BOOTSTRAP_SERVERS"]  # so that it starts its own
    for _ in ("first", "second"):
        began = time.perf_counter()
        process = run.spawn(command).wait_until_ready()
        seconds = time.perf_counter() - began
        process.stop()
    return {"seconds": seconds}


benchmark(
    "rolling-upgrade",
    "Two replicas replaced in turn, under load",
    size=1,
    sides={OURS: rolling_upgrade},
    targets=[at_most(figure, 10) for figure in HALTS.values()],
)
benchmark(
    "dev-start",
    "A second start of dev, with all nine pipelines",
    size=1,
    sides={OURS: second_start},
    targets=[at_most("seconds", 20)],
)
