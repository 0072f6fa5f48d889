"""Short trials. Each has brokers and a database of its own, and prints how to repeat it."""

import subprocess
import sys

from tests.support.deployment import ROOT

KINDS = "kill freeze kill-broker crash-postgres receiver-resets receiver-hangs"


def trial(arguments):
    command = [sys.executable, "-m", "tests.faults", *arguments.split()]
    print(*command)
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            output = process.communicate()[0]
        finally:
            process.terminate()  # not a kill, so that it ends what it has started
    assert process.returncode == 0, output
    return output


def test_the_promises_hold_under_faults():
    output = trial(f"--seed 1 --faults 7 --rate 200 --patience 240 --kinds {KINDS}")
    assert "Seed 1: no violation." in output
    for kind in KINDS.split():
        assert f"{kind} is over" in output


def test_the_checker_catches_a_broken_runtime():
    output = trial("--broken offsets order transaction --patience 240")
    assert output.count("was caught") == 3
