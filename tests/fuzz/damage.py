"""Strategies that spoil a good input, since random bytes seldom get past a parser's first check."""

import copy
import json

import msgspec
from hypothesis import strategies as st
from lxml import etree

#: Texts at the edges of numbers, times and encodings.
AWKWARD = (
    *("", " ", "-1", "0", "1.5", "NaN", "sNaN", "Infinity", "-infinity", "1e400", "1e-400", "١٢"),
    *("1E999999", "1E+999999999999999999", str(2**31), str(2**63), str(-(2**63)), "9" * 5000),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "2026-02-30", "24:00:00"),
    *("P1Y1M1DT1H1M1E9S", "x" * 70_000, "%s{0}", "../..", "\u202e", "🌿", "AAAA", "c", "d", "r"),
)
_LITERALS = (
    *("null", "true", "[]", "{}", "[null]", '{"a":{}}', r'"\u0000"', r'"\ud800"', "-0.0", "1e400"),
    *("0", "-1", "1.5", "1e-400", str(2**31), str(2**63), str(-(2**63)), str(10**18), "9" * 400),
)
_json_values = st.sampled_from([*_LITERALS, *map(json.dumps, AWKWARD)])


@st.composite
def spliced(draw, data):
    """Bytes changed, added or cut out."""
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        gone = draw(st.sampled_from([0, 1, 1, 2, 8, len(data)]))
        data = data[:at] + draw(st.binary(max_size=4)) + data[at + gone :]
    return data


def _places(value):
    if isinstance(value, dict | list):
        for name in value if isinstance(value, dict) else range(len(value)):
            yield value, name
            yield from _places(value[name])


@st.composite
def _reshaped_json(draw, data):
    root = [json.loads(data)]
    for _ in range(draw(st.integers(1, 2))):
        parent, name = draw(st.sampled_from(list(_places(root))[::-1]))
        if isinstance(parent, dict) and not draw(st.integers(0, 5)):
            del parent[name]
        else:
            parent[name] = msgspec.Raw(draw(_json_values))
    return msgspec.json.encode(root[0])


@st.composite
def _reshaped_xml(draw, data):
    root = etree.fromstring(data)
    node = draw(st.sampled_from(list(root.iterdescendants())[::-1]))
    text = draw(st.sampled_from(AWKWARD))
    match draw(st.sampled_from(["text", "text", "drop", "double", "nest", "mark", "rename"])):
        case "text":
            node.text = text
        case "drop":
            node.getparent().remove(node)
        case "double":
            node.addnext(copy.deepcopy(node))
        case "nest":
            node.insert(0, draw(st.sampled_from([copy.deepcopy(node), etree.Comment("note")])))
        case "mark":
            instance = "{http://www.w3.org/2001/XMLSchema-instance}"
            name = draw(st.sampled_from([f"{instance}nil", f"{instance}type", "href", "id"]))
            node.set(name, draw(st.sampled_from(["true", "a:b", "#x", text])))
        case "rename":
            node.tag = draw(st.sampled_from(["other", etree.QName(node).localname]))
    return etree.tostring(root)


def damaged(data):
    """Any bytes, but mostly ones that are nearly `data`."""
    kinds = [st.binary(max_size=40), spliced(data)]
    if reshaped := {b"{": _reshaped_json, b"<": _reshaped_xml}.get(data[:1]):
        kinds += [reshaped(data).map(bytes) for _ in range(4)]
    return st.one_of(kinds)
