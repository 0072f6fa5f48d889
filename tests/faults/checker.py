"""Judges what came out for one key against what went in. Each rule returns a violation or None."""

from collections import Counter


def _around(got, index):
    return f"at place {index} of {len(got)}, in {list(got[max(0, index - 4) : index + 4])}"


def exactly_once(expected, got):
    """For topics and tables. `got` may still lack its end."""
    index = next((i for i, (a, b) in enumerate(zip(expected, got, strict=False)) if a != b), None)
    if index is None:
        if len(got) <= len(expected):
            return None
        index = len(expected)
    item, where = got[index], _around(got, index)
    if Counter(got[: index + 1])[item] > Counter(expected)[item] > 0:
        return f"P3: {item} came twice, {where}"
    if item not in expected:
        return f"P3: {item} should not exist, {where}"
    if expected[index] in got[index:]:
        return f"P2: {item} overtook {expected[index]}, {where}"
    return f"P1: {expected[index]} was lost, {where}"


def at_least_once(expected, got):
    """For calls: the sequence may go back, to repeat from there, but never skips ahead."""
    place, last = {item: index for index, item in enumerate(expected)}, -1
    for index, item in enumerate(got):
        if item not in place:
            return f"P3: {item} should not exist, {_around(got, index)}"
        if place[item] > last + 1:
            skipped = expected[last + 1]
            if skipped in got:
                return f"P2: {item} overtook {skipped}, {_around(got, index)}"
            return f"P1: {skipped} was lost, {_around(got, index)}"
        last = place[item]
    return None


def unfinished(expected, got):
    """Once all has settled, the last to take effect is the last that was sent."""
    if expected and (not got or got[-1] != expected[-1]):
        return f"P1: it ends with {list(got[-3:])}, and not with {expected[-1]}"
    return None


def same(expected, got):
    """For the last value of a table's key."""
    return None if expected == got else f"P3: it is {got}, and should be {expected}"


def each_key(what, rule, expected, got, default=()):
    """Apply a rule to two dicts."""
    for key in sorted(expected.keys() | got.keys()):
        if violation := rule(expected.get(key, default), got.get(key, default)):
            yield f"{violation} ({what}, key {key})"
