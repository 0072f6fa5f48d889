"""What a WSDL allows: its operations, and the XML that each takes and gives."""

import itertools
from typing import NamedTuple

from lxml import etree

from datastreams.errors import DefinitionError
from datastreams.sources.soap.documents import (
    WSDL,
    WSDL_SOAP11,
    WSDL_SOAP12,
    XSD,
    combined_schema,
)
from datastreams.sources.soap.envelope import SOAP11, SOAP12, Element, Envelope, Fault, Version


class Message(NamedTuple):
    """The tags of a message's elements."""

    body: str | None
    headers: frozenset[str]


class Operation(NamedTuple):
    name: str
    action: str
    input: Message
    #: None if the operation is one-way.
    output: Message | None
    #: The tag of each declared fault's element, by the fault's name.
    faults: dict[str, str]


class _Unsupported(Exception):
    """The operation is outside what the WS-I Basic Profile allows."""


def _qualified(node: Element, attribute: str) -> str:
    prefix, _, name = node.attrib[attribute].rpartition(":")
    return etree.QName(node.nsmap.get(prefix or None), name).text


class Contract:
    """Raises `DefinitionError` for a broken WSDL. Any thread may use it."""

    def __init__(self, files: list[Element]) -> None:
        self.files = files
        self.operations: dict[Version, list[Operation]] = {}
        #: Why an operation cannot be served, by its name.
        self.unsupported: dict[str, str] = {}
        #: A schema for each element that wraps the parts of an rpc-style message, by its tag.
        self.wrappers: dict[str, Element] = {}
        self._defined = {
            (node.tag, etree.QName(root.get("targetNamespace"), node.attrib["name"]).text): node
            for root in files
            for node in root.iterchildren(f"{WSDL}message", f"{WSDL}portType", f"{WSDL}binding")
        }
        for binding in self._defined.values():
            for soap, version in (WSDL_SOAP11, SOAP11), (WSDL_SOAP12, SOAP12):
                if (default := binding.find(f"{soap}binding")) is not None:
                    self._add(binding, soap, version, default.get("style", "document"))
        if not self.operations:
            raise DefinitionError("The contract is not WSDL 1.1 with a SOAP binding.")
        self._schema = combined_schema([*files, *self.wrappers.values()])
        for operation in itertools.chain(*self.operations.values()):
            tag = operation.input.body
            if tag and "No matching global" in (self.violation(etree.Element(tag)) or ""):
                raise DefinitionError(f"The contract uses the element {tag}, but has no such one.")

    def operation(self, envelope: Envelope, action: str) -> Operation:
        """Return the operation that a request calls. Raises `Fault`."""
        version, _, body = envelope
        if version not in self.operations:
            raise Fault("VersionMismatch", f"This service does not take SOAP {version.name}.")
        tag = None if body is None else body.tag
        found = [each for each in self.operations[version] if each.input.body == tag]
        if not found:
            known = ", ".join(sorted({str(each.input.body) for each in self.operations[version]}))
            raise Fault("Client", f"No operation takes {tag or 'an empty Body'!s}; try {known}.")
        if len({each.name for each in found}) > 1:
            found = [each for each in found if each.action == action]
        if not found:
            raise Fault("Client", f"Several operations take {tag!s}: send the SOAPAction of one.")
        return found[0]

    def violation(self, element: Element) -> str | None:
        """Return the first way in which an element breaks the schema."""
        # Validating the tree is quickest, but takes quadratic time if there are many errors, and
        # reports them in a log that all threads share. Validating while parsing does neither.
        small = next(itertools.islice(element.iter(), 500, None), None) is None
        if small and self._schema.validate(element):
            return None
        try:
            text = etree.tostring(element, with_tail=False)
            etree.fromstring(text, etree.XMLParser(schema=self._schema))
        except etree.XMLSyntaxError as error:
            return str(error.msg)
        return None

    def _find(self, kind: str, node: Element, attribute: str) -> Element:
        name = _qualified(node, attribute)
        if (WSDL + kind, name) not in self._defined:
            raise DefinitionError(f"The contract uses the {kind} {name}, but does not define it.")
        return self._defined[WSDL + kind, name]

    def _parts(self, node: Element) -> dict[str, Element]:
        message = self._find("message", node, "message")
        return {part.attrib["name"]: part for part in message.iterfind(f"{WSDL}part")}

    def _add(self, binding: Element, soap: str, version: Version, style: str) -> None:
        operations = self.operations.setdefault(version, [])
        port_type = self._find("portType", binding, "type")
        declared = {node.get("name"): node for node in port_type.iterfind(f"{WSDL}operation")}
        for bound in binding.iterfind(f"{WSDL}operation"):
            name = bound.attrib["name"]
            try:
                operations.append(self._operation(declared[name], bound, soap, style))
            except _Unsupported as reason:
                self.unsupported[name] = str(reason)
            except KeyError as missing:
                raise DefinitionError(f"The contract's operation {name} lacks {missing}.") from None

    def _operation(self, declared: Element, bound: Element, soap: str, style: str) -> Operation:
        name = bound.attrib["name"]
        options = next((dict(node.attrib) for node in bound.iterfind(f"{soap}operation")), {})
        rpc = options.get("style", style) == "rpc"
        messages = {}
        for side, wrapper in ("input", name), ("output", f"{name}Response"):
            abstract, concrete = declared.find(WSDL + side), bound.find(WSDL + side)
            if abstract is not None and concrete is not None:
                messages[side] = self._message(abstract, concrete, soap, wrapper if rpc else None)
        faults = {
            fault.attrib["name"]: _qualified(part, "element")
            for fault in declared.iterfind(f"{WSDL}fault")
            for part in self._parts(fault).values()
            if "element" in part.attrib
        }
        action = options.get("soapAction", "")
        return Operation(name, action, messages["input"], messages.get("output"), faults)

    def _message(self, abstract: Element, bound: Element, soap: str, rpc: str | None) -> Message:
        body = bound.find(f"{soap}body")
        if body is None or body.get("use", "literal") != "literal":
            raise _Unsupported("its body is not literal XML")
        parts = self._parts(abstract)
        headers = [
            self._parts(node)[node.attrib["part"]] for node in bound.findall(f"{soap}header")
        ]
        names = body.get("parts", " ".join(parts)).split()
        content = [parts[name] for name in names if parts[name] not in headers]
        tags = frozenset(_qualified(part, "element") for part in headers if part.get("element"))
        if rpc:
            return Message(self._wrap(etree.QName(body.get("namespace"), rpc), content), tags)
        if len(content) > 1 or any("element" not in part.attrib for part in content):
            raise _Unsupported("its body is not a single element")
        return Message(_qualified(content[0], "element") if content else None, tags)

    def _wrap(self, tag: etree.QName, parts: list[Element]) -> str:
        schema = self.wrappers[tag.text] = etree.Element(f"{XSD}schema")
        if tag.namespace:
            schema.set("targetNamespace", tag.namespace)
        wrapper = etree.SubElement(schema, f"{XSD}element", name=tag.localname)
        members = etree.SubElement(etree.SubElement(wrapper, f"{XSD}complexType"), f"{XSD}sequence")
        for part in parts:
            kind = "type" if "type" in part.attrib else "element"
            value = part.attrib[kind]
            member = (
                {"name": part.attrib["name"], "type": value} if kind == "type" else {"ref": value}
            )
            etree.SubElement(members, f"{XSD}element", member, nsmap=part.nsmap)
            namespace = etree.QName(_qualified(part, kind)).namespace
            if namespace and namespace not in (tag.namespace, XSD.strip("{}")):
                schema.insert(0, etree.Element(f"{XSD}import", namespace=namespace))
        return tag.text
