"""The keys of the dict that stands for a complex type, and the order of their elements."""

import itertools
from dataclasses import dataclass
from typing import Any

from zeep import xsd

XSI = "{http://www.w3.org/2001/XMLSchema-instance}"
NIL = f"{XSI}nil"
TYPE = f"{XSI}type"

#: Keys that are no element's name: an element's own text, the name of its derived type, the
#: XML that a wildcard admits, and the rounds of a repeated group.
TEXT_KEY, TYPE_KEY, ANY_KEY, ROUNDS_KEY = "value", "xsi_type", "any", "items"


@dataclass
class Member:
    """An element, or with no `declared` a wildcard."""

    key: str
    declared: Any
    optional: bool
    repeats: bool

    def __post_init__(self) -> None:
        self.keys = {self.key}
        self.lists = {self.key} if self.repeats and self.declared else set()
        self.tags: list[str] = [self.declared.qname.text] if self.declared else []
        self.first = set(self.tags)


@dataclass
class Group:
    """A sequence or choice. Its keys are its parent's, unless it repeats: then it has a `key`."""

    members: list[Member | Group]
    choice: bool = False
    optional: bool = False
    key: str | None = None

    def __post_init__(self) -> None:
        self.inner_keys: set[str] = {key for member in self.members for key in member.keys}
        self.inner_lists: set[str] = {key for member in self.members for key in member.lists}
        #: The keys that it adds to its parent's dict, and those of them that hold lists.
        self.keys: set[str] = {self.key} if self.key else self.inner_keys
        self.lists: set[str] = {self.key} if self.key else self.inner_lists
        #: The tags of all its elements, and those that it can begin with.
        self.tags: list[str] = [tag for member in self.members for tag in member.tags]
        self.first: set[str] = set()
        for member in self.members:
            self.first |= member.first
            if not self.choice and not _may_be_empty(member):
                break


def _may_be_empty(member: Member | Group) -> bool:
    if member.optional or isinstance(member, Member):
        return member.optional
    return (any if member.choice else all)(map(_may_be_empty, member.members))


def _claim(name: str, taken: set[str]) -> str:
    keys = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    taken.add(key := next(key for key in keys if key not in taken))
    return key


def _member(particle: Any, taken: set[str]) -> Member | Group:
    optional, repeats = particle.min_occurs == 0, particle.accepts_multiple
    if isinstance(particle, xsd.Any):
        return Member(ANY_KEY, None, optional=True, repeats=True)
    if isinstance(particle, xsd.Element):
        return Member(_claim(str(particle.name), taken), particle, optional, repeats)
    inner = [particle.child] if isinstance(particle, xsd.Group) else particle
    if len(inner) == 1 and isinstance(inner[0], xsd.Element | xsd.Any):
        only: Any = _member(inner[0], taken)
        return Member(only.key, only.declared, optional or only.optional, repeats or only.repeats)
    choice = isinstance(particle, xsd.Choice)
    key = _claim(ROUNDS_KEY, taken) if repeats else None
    scope = set() if repeats else taken
    # The branches of a choice never meet, so they can use the same keys.
    members = [_member(each, set(scope) if choice else scope) for each in inner]
    group = Group(members, choice, optional, key)
    taken |= group.keys
    return group


class Shape:
    def __init__(self, kind: Any) -> None:
        content = kind._element
        #: The simple type of the element's own text, if it has attributes and no children.
        self.text = content.type if isinstance(content, xsd.Element) else None
        taken = {TEXT_KEY} if self.text else set()
        self.content = Group([] if self.text or content is None else [_member(content, taken)])
        self.positions = {tag: position for position, tag in enumerate(self.content.tags)}
        self.any_order = isinstance(getattr(content, "child", content), xsd.All)
        #: Each attribute's key and declaration, by its tag.
        self.attributes = {
            each.qname.text: (_claim(each.name, taken), each)
            for _, each in kind.attributes
            if each.name
        }
        self.keys = taken | self.content.keys | {TYPE_KEY}


def shape_of(kind: Any) -> Shape:
    # Kept on zeep's object, so that it lives exactly as long as the schema.
    shape: Shape | None = vars(kind).get("datastreams_shape")
    if shape is None:
        shape = kind.datastreams_shape = Shape(kind)
    return shape
