import itertools

import pytest

from tests.faults.checker import at_least_once, each_key, exactly_once, unfinished
from tests.faults.faults import KINDS, schedule
from tests.faults.gauges import is_flat

SENT = [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("rule", "got", "verdict"),
    [
        (exactly_once, [1, 2, 3, 4], ""),
        (exactly_once, [1, 2], ""),
        (exactly_once, [1, 2, 4], "P1: 3 was lost"),
        (exactly_once, [1, 3, 2, 4], "P2: 3 overtook 2"),
        (exactly_once, [1, 2, 2, 3, 4], "P3: 2 came twice"),
        (exactly_once, [1, 2, 3, 4, 4], "P3: 4 came twice"),
        (exactly_once, [1, 2, 9], "P3: 9 should not exist"),
        (at_least_once, [1, 2, 3, 2, 3, 3, 4], ""),
        (at_least_once, [2, 3, 4], "P1: 1 was lost"),
        (at_least_once, [1, 3, 2, 4], "P2: 3 overtook 2"),
        (at_least_once, [1, 2, 3, 1, 4], "P2: 4 overtook 2"),
        (at_least_once, [1, 9], "P3: 9 should not exist"),
        (unfinished, [1, 2, 3, 4], ""),
        (unfinished, [], "P1: it ends with []"),
        (unfinished, [4, 3], "P1: it ends with [4"),
    ],
)
def test_the_rules(rule, got, verdict):
    assert (rule(SENT, got) or "").partition(",")[0] == verdict


def test_a_key_on_only_one_side_is_judged():
    assert len(list(each_key("topic", exactly_once, {}, {"a": [1]}))) == 1
    assert len(list(each_key("topic", unfinished, {"a": [1]}, {}))) == 1


def test_a_seed_gives_one_schedule_with_every_kind():
    first, again, other = (
        list(itertools.islice(schedule(seed, list(KINDS)), 40)) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert {each.kind for each in first} == set(KINDS)


def test_a_leak_is_not_flat_and_a_warm_up_is():
    assert not is_flat(list(range(200, 400)))
    assert is_flat([min(n * 20, 300) for n in range(200)])
