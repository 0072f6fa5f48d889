import json
import subprocess
import sys

from tests.fuzz.samples import FORMATS, POSTS
from tests.support.deployment import ROOT

PAST_A_LIMIT = ("nested", "too large", "entities", "a false count", "many namespaces")


def test_extreme_input_stays_within_the_caps_and_is_refused_past_a_limit(deploy):
    command = [sys.executable, "-m", "tests.fuzz.extremes"]
    done = subprocess.run(command, cwd=ROOT, env=deploy().env, capture_output=True, text=True)
    outcomes = {(each, name): end for each, name, end in map(json.loads, done.stdout.splitlines())}
    wrong = {
        (subject, name): outcome
        for (subject, name), outcome in outcomes.items()
        if outcome != "refused" and (outcome != "taken" or name.startswith(PAST_A_LIMIT))
    }
    assert not wrong, json.dumps(list(wrong.items()))
    assert {subject for subject, _ in outcomes} == {*FORMATS, *POSTS}, done.stderr[-3000:]
