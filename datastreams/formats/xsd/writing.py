"""From a value to its element."""

import base64
import math
from decimal import Decimal
from typing import Any

import msgspec
from lxml import etree
from zeep import xsd
from zeep.xsd.types.collection import ListType

from datastreams.formats.xsd.shapes import (
    NIL,
    TEXT_KEY,
    TYPE,
    TYPE_KEY,
    Group,
    Member,
    shape_of,
)


def write(schema: Any, declared: Any, value: object) -> etree._Element:
    """`value` is anything that msgspec can encode, such as a dict, Struct or dataclass.

    Raises `ValueError`, which names elements and never values.
    """
    try:
        plain = msgspec.to_builtins(value, builtin_types=(bytes, Decimal))
    except TypeError as error:
        raise ValueError(str(error)) from None
    node = etree.Element(declared.qname)
    _fill(schema, declared, node, {} if plain is None and _is_complex(declared) else plain)
    return node


def _is_complex(declared: Any) -> bool:
    return isinstance(declared.type, xsd.ComplexType)


def _fill(schema: Any, declared: Any, node: etree._Element, value: Any) -> None:
    name = declared.name
    if value is None:
        if not declared.nillable:
            raise ValueError(f"{name} is required")
        node.set(NIL, "true")
        return
    kind = declared.type
    if not _is_complex(declared):
        node.text = _text(kind, value, name)
        return
    if not isinstance(value, dict):
        if not shape_of(kind).text:
            raise ValueError(
                f"{name} needs a dict, Struct or dataclass, not {type(value).__name__}"
            )
        value = {TEXT_KEY: value}
    if derived := value.get(TYPE_KEY):
        kind = next((each for each in schema.types if _named(each, derived)), None)
        if kind is None:
            raise ValueError(f"the {TYPE_KEY} of {name} is no complex type of the schema")
        node.set(TYPE, kind.qname)
    shape = shape_of(kind)
    _require_known(value, shape.keys, name)
    for tag, (key, attribute) in shape.attributes.items():
        if value.get(key) is not None:
            node.set(tag, _text(attribute.type, value[key], key))
        elif attribute.required:
            raise ValueError(f"{key} is required")
    if shape.text:
        node.text = _text(shape.text, value.get(TEXT_KEY, ""), name)
    _group(schema, shape.content, node, value)


def _named(kind: Any, name: str) -> bool:
    return isinstance(kind, xsd.ComplexType) and kind.qname.localname == name


def _require_known(value: Any, keys: set[str], name: str) -> None:
    if not isinstance(value, dict) or not value.keys() <= keys:
        unknown = min(map(str, value.keys() - keys)) if isinstance(value, dict) else "such item"
        raise ValueError(f"{name} has no {unknown}; it has {', '.join(sorted(keys - {TYPE_KEY}))}")


def _given(keys: set[str], value: dict[str, Any]) -> set[str]:
    return {key for key in keys if value.get(key) not in (None, [], ())}


def _chosen(choice: Group, value: dict[str, Any]) -> list[Member | Group]:
    given = _given(choice.inner_keys, value)
    if not given:
        return [member for member in choice.members if _is_nil(member, value)][:1]
    fitting = [member for member in choice.members if given <= member.keys]
    if not fitting:
        raise ValueError(f"only one of {', '.join(sorted(given))} may be given")
    return [min(fitting, key=lambda member: len(member.keys))]


def _group(schema: Any, group: Group, node: etree._Element, value: dict[str, Any]) -> None:
    for member in _chosen(group, value) if group.choice else group.members:
        if isinstance(member, Member):
            _member(schema, member, node, value)
        elif member.key:
            for each in value.get(member.key) or ():
                _require_known(each, member.inner_keys, member.key)
                _group(schema, member, node, each)
        elif not member.optional or _given(member.keys, value):
            _group(schema, member, node, value)


def _is_nil(member: Member | Group, value: dict[str, Any]) -> bool:
    nillable = isinstance(member, Member) and member.declared and member.declared.nillable
    return bool(nillable) and value.get(str(member.key), "") is None


def _member(schema: Any, member: Member, node: etree._Element, value: dict[str, Any]) -> None:
    given: Any = value.get(member.key)
    if given is None and member.optional and (member.repeats or not _is_nil(member, value)):
        return
    for item in given if member.repeats and isinstance(given, list | tuple) else [given]:
        if member.declared is not None:
            _fill(schema, member.declared, etree.SubElement(node, member.declared.qname), item)
            continue
        try:
            node.append(etree.fromstring(item))
        except etree.XMLSyntaxError:
            raise ValueError(f"{member.key} must hold XML elements as text") from None


def _text(kind: Any, value: Any, name: str) -> str:
    match value:
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case int():
            return str(value)
        case float() if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "INF" if value > 0 else "-INF"
        case float() | Decimal():
            return format(Decimal(str(value)), "f")  # xs:decimal has no exponent
        case bytes() if isinstance(kind, xsd.HexBinary):
            return value.hex().upper()
        case bytes():
            return base64.b64encode(value).decode()
        case list() | tuple() if isinstance(kind, ListType):
            return " ".join(_text(kind.item_type, item, name) for item in value)
    raise ValueError(f"{name} needs a single value, not {type(value).__name__}")
