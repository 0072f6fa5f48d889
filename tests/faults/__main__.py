"""Runs the fault test, once for each seed. It exits with 1 if a promise was broken."""

import argparse
import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import django

from tests.faults.broken import CAUGHT_AS
from tests.faults.faults import KILL_IN_AN_OUTAGE, KINDS, schedule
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
    add("--soak", type=float, default=0, metavar="MINUTES", help="no faults; watch for leaks")
    add("--patience", type=int, default=120, help="seconds for the output to become complete")
    add("--broken", nargs="+", choices=CAUGHT_AS, default=[], help="the checker must notice")
    add("--keep", action="store_true", help="keep the logs of a trial that passes too")
    return parser.parse_args()


def caught(ways, violations):
    """Return the first violation that each broken way has led to."""
    found = {way: list(filter(re.compile(CAUGHT_AS[way]).match, violations)) for way in ways}
    return {way: matches[0] for way, matches in found.items() if matches}


def run(options, seed, directory):
    count = 0 if options.soak else options.faults
    faults = list(itertools.islice(schedule(seed, options.kinds), count))
    settings, names, enough = "tests.faults.settings", options.workloads, None
    if ways := options.broken:
        faults, settings = KILL_IN_AN_OUTAGE, "tests.faults.broken.settings"
        names, os.environ["FAULTS_BROKEN"] = ("orders", "purchases"), " ".join(ways)

        def enough(violations):
            return caught(ways, violations).keys() == set(ways)

    with World(directory) as world:
        world.start(settings, any(each.kind == "fill-disk" for each in faults))
        # The operator works in this process, on the replicas' database.
        os.environ.update(world.app.env, DJANGO_SETTINGS_MODULE="tests.faults.settings")
        os.environ["LOG_LEVEL"] = "WARNING"
        django.setup()
        from tests.faults.trial import WORKLOADS, Trial, say

        kinds = [WORKLOADS[name] for name in names]
        world.only = ",".join(name for kind in kinds for name in kind.pipelines)
        say(f"seed {seed}: starting two replicas; the logs are in {directory}")
        for replica in [world.add_replica(), world.add_replica()]:
            replica.wait_until_ready()
        WORKLOADS["purchases"].rate = options.rate
        trial = Trial(world, [kind(world, seed) for kind in kinds])
        violations = trial.run(faults, options.soak * 60, options.patience, enough)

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
    if options.broken:
        found = caught(options.broken, violations)
        for way, violation in found.items():
            print(f"Breaking the {way} was caught: {violation}")
        violations = [f"Breaking the {way} went unseen" for way in {*options.broken} - {*found}]
    elif not violations:
        print(f"Seed {seed}: no violation.")
    for data in directory.glob("kafka-*/data") if violations or options.keep else [directory]:
        shutil.rmtree(data)
    if violations:
        (directory / "violations").write_text("\n".join(violations) + "\n")
        print(f"Seed {seed}: {len(violations)} violations, listed in {directory}. The first:")
        print(violations[0])
    return int(bool(violations))


sys.exit(main())
