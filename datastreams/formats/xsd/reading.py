"""From a valid element to its value."""

import copy
from collections import deque
from collections.abc import Callable
from datetime import datetime, time
from typing import Any

from lxml import etree
from zeep import xsd
from zeep.xsd.types.collection import ListType

from datastreams.formats.xsd.shapes import (
    ANY_KEY,
    NIL,
    TEXT_KEY,
    TYPE,
    TYPE_KEY,
    XSI,
    Group,
    Member,
    Shape,
    shape_of,
)

#: Where zeep's conversion is slow, loses part of the value, or gives a type that JSON lacks.
_CONVERSIONS: list[tuple[Any, Callable[[str], Any]]] = [
    (xsd.DateTime, datetime.fromisoformat),
    (xsd.Time, time.fromisoformat),
    (xsd.HexBinary, bytes.fromhex),
    ((xsd.Duration, xsd.gYear, xsd.gYearMonth, xsd.gMonth, xsd.gMonthDay, xsd.gDay), str),
]


def read(schema: Any, declared: Any, node: etree._Element) -> Any:
    """Raises `ValueError` for a value that Python cannot hold, such as the year 10000."""
    kind, derived = declared.type, None
    if attributes := node.items():
        if node.get(NIL, "").strip() in ("true", "1"):
            return None
        if named := node.get(TYPE):
            prefix, _, derived = named.strip().rpartition(":")
            kind = schema.get_type(etree.QName(node.nsmap.get(prefix or None), derived))
    if not isinstance(kind, xsd.ComplexType):
        if len(node):  # only anyType allows that
            return _xml(node)
        return _simple(kind, node.text or declared.default or "", declared.name)

    shape = shape_of(kind)
    value = _content(schema, shape, node)
    if derived:
        value[TYPE_KEY] = derived
    for tag, (key, attribute) in shape.attributes.items():
        if (text := node.get(tag, attribute.default)) is not None:
            value[key] = _simple(attribute.type, text, key)
    for tag, text in attributes:
        if tag not in shape.attributes and not tag.startswith(XSI):
            value.setdefault(etree.QName(tag).localname, text)
    return value


def _content(schema: Any, shape: Shape, node: etree._Element) -> dict[str, Any]:
    text = node.text or ""
    if shape.text:
        return {TEXT_KEY: _simple(shape.text, text, etree.QName(node).localname)}
    declared, others = deque[etree._Element](), list[etree._Element]()
    for child in node:
        text += child.tail or ""
        (declared if child.tag in shape.positions else others).append(child)
    if shape.any_order:
        declared = deque(sorted(declared, key=lambda child: shape.positions[str(child.tag)]))
    value = _round(schema, shape.content, declared)
    if others or declared:
        value[ANY_KEY] = [_xml(child) for child in (*others, *declared)]
    if text.strip():  # mixed content
        value.setdefault(TEXT_KEY, text)
    return value


def _round(schema: Any, group: Group, children: deque[etree._Element]) -> dict[str, Any]:
    value: dict[str, Any] = {key: [] for key in group.inner_lists}
    _take(schema, group, children, value)
    return value


def _take(
    schema: Any, group: Group, children: deque[etree._Element], value: dict[str, Any]
) -> None:
    """Consume a group once. A schema must be deterministic, so the next tag always decides."""
    for member in group.members:
        # A group that must be there may begin with a substitute, which zeep does not know of.
        certain = isinstance(member, Group) and not (member.optional or group.choice)
        if not (certain or (children and children[0].tag in member.first)):
            continue
        if isinstance(member, Member) and not member.repeats:
            value[member.key] = read(schema, member.declared, children.popleft())
        elif isinstance(member, Group) and not member.key:
            _take(schema, member, children, value)
        else:
            while children and children[0].tag in member.first:
                value[str(member.key)].append(
                    _round(schema, member, children)
                    if isinstance(member, Group)
                    else read(schema, member.declared, children.popleft())
                )
        if group.choice:
            return


def _simple(kind: Any, text: str, name: str) -> Any:
    if isinstance(kind, ListType):
        return [_simple(kind.item_type, item, name) for item in text.split()]
    try:
        for kinds, convert in _CONVERSIONS:
            if isinstance(kind, kinds):
                return convert(text.strip())
        return kind.pythonvalue(text)
    except (ArithmeticError, ValueError) as error:
        raise ValueError(f"{name} cannot be read: {error}") from None


def _xml(node: etree._Element) -> str:
    # A copy declares only the prefixes of its tags and attributes; xsi:type may use any other.
    if not any(TYPE in each.attrib for each in node.iter()):
        node = copy.deepcopy(node)
    return etree.tostring(node, encoding="unicode", with_tail=False)
