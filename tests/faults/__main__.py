"""Runs the fault test, once for each seed. It exits with 1 if a promise was broken."""

import argparse
import itertools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import django

from tests.faults.faults import KINDS, schedule
from tests.faults.world import World

WORKLOADS = ("orders", "countries", "purchases", "flights", "ordertotals", "wallets")


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, nargs="+", default=[1], help="each is a trial of its own")
    add("--faults", type=int, default=40, help="in each trial")
    add(
        "--kinds", nargs="+", choices=KINDS, default=list(KINDS), metavar="KIND", help="%(choices)s"
    )
    add("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    add("--rate", type=int, default=1000, help="purchases a second")
    add("--seconds", type=int, default=0, help="the least time under load")
    add("--patience", type=int, default=120, help="seconds for the output to become complete")
    add("--settings", default="tests.faults.settings", help="of the replicas")
    add("--keep", action="store_true", help="keep the logs of a trial that passes too")
    return parser.parse_args()


def run(options, seed, directory):
    faults = list(itertools.islice(schedule(seed, options.kinds), options.faults))
    with World(directory) as world:
        world.start(options.settings, any(each.kind == "fill-disk" for each in faults))
        # The operator works in this process, on the replicas' database.
        os.environ.update(world.app.env, DJANGO_SETTINGS_MODULE="tests.faults.settings")
        os.environ["LOG_LEVEL"] = "WARNING"
        django.setup()
        from tests.faults.trial import WORKLOADS, Trial, say

        kinds = [WORKLOADS[name] for name in options.workloads]
        world.only = ",".join(name for kind in kinds for name in kind.pipelines)
        say(f"seed {seed}: starting two replicas; the logs are in {directory}")
        for replica in [world.add_replica(), world.add_replica()]:
            replica.wait_until_ready()
        WORKLOADS["purchases"].rate = options.rate
        trial = Trial(world, [kind(world, seed) for kind in kinds])
        violations = trial.run(faults, options.seconds, options.patience)

    print(f"Faults: {len(faults)} {dict(Counter(each.kind for each in faults))}")
    print(f"Records acknowledged: {sum(each.acknowledged for each in trial.workloads)}")
    print(f"Dead letters treated: {dict(trial.treated)}")
    print(f"Seconds from the last fault to complete output: {trial.caught_up}")
    return violations


def main():
    options = parse()
    if len(options.seed) > 1:
        again = [sys.executable, "-m", "tests.faults", *sys.argv[1:], "--seed"]
        return max([subprocess.call([*again, str(seed)]) for seed in options.seed])
    (seed,) = options.seed
    os.environ["FAULTS_SEED"] = str(seed)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    directory = Path(tempfile.mkdtemp(prefix=f"datastreams-faults-{seed}-"))
    violations = run(options, seed, directory)
    for data in directory.glob("kafka-*/data"):
        shutil.rmtree(data)
    if not violations:
        print(f"Seed {seed}: no violation.")
        if not options.keep:
            shutil.rmtree(directory)
        return 0
    (directory / "violations").write_text("\n".join(violations) + "\n")
    print(f"Seed {seed}: {len(violations)} violations, listed in {directory}. The first:")
    print(violations[0])
    return 1


sys.exit(main())
