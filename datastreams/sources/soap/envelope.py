"""SOAP 1.1 and 1.2 envelopes and faults, read and written."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from lxml import etree

type Element = etree._Element
type Code = Literal["Client", "Server", "MustUnderstand", "VersionMismatch"]

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_MAX_REASON = 1000
_MAX_NAMESPACES = 1000
_MAX_NAMESPACE_LENGTH = 500


class Version(NamedTuple):
    name: str
    namespace: str
    media_type: str

    def tag(self, name: str) -> str:
        return f"{{{self.namespace}}}{name}"


SOAP11 = Version("1.1", "http://schemas.xmlsoap.org/soap/envelope/", "text/xml")
SOAP12 = Version("1.2", "http://www.w3.org/2003/05/soap-envelope", "application/soap+xml")
_BY_ROOT = {version.tag("Envelope"): version for version in (SOAP11, SOAP12)}


class SoapFault(Exception):
    """Raise it to answer a call with a fault. The caller sees `reason`; the log does not.

    `name` is a fault that the operation declares, and `detail` the value of its element.
    """

    def __init__(
        self, reason: str, *, code: Code = "Client", name: str | None = None, detail: object = None
    ) -> None:
        super().__init__(reason)
        self.code = code
        self.name = name
        self.detail = detail


class Fault(Exception):
    """A fault as it is sent. `code` may have subcodes after dots; `status` overrides SOAP's own."""

    def __init__(
        self,
        code: str,
        reason: str,
        *,
        status: int = 0,
        retry_after: float = 0,
        detail: Iterable[Element] = (),
    ) -> None:
        super().__init__(reason)
        self.code = code
        self.status = status
        self.retry_after = retry_after
        self.detail = list(detail)

    def http_status(self, version: Version) -> int:
        return self.status or (400 if version is SOAP12 and self.code.startswith("Client") else 500)

    def element(self, version: Version) -> Element:
        reason = _NOT_XML.sub("\ufffd", str(self)[:_MAX_REASON])
        fault = etree.Element(version.tag("Fault"), nsmap={"soap": version.namespace})
        if version is SOAP11:
            etree.SubElement(fault, "faultcode").text = f"soap:{self.code}"
            etree.SubElement(fault, "faultstring").text = reason
        else:
            code, *subcodes = self.code.split(".")
            code = {"Client": "Sender", "Server": "Receiver"}.get(code, code)
            parent = etree.SubElement(fault, version.tag("Code"))
            etree.SubElement(parent, version.tag("Value")).text = f"soap:{code}"
            for subcode in subcodes:
                parent = etree.SubElement(parent, version.tag("Subcode"))
                etree.SubElement(parent, version.tag("Value")).text = subcode
            text = etree.SubElement(
                etree.SubElement(fault, version.tag("Reason")), version.tag("Text")
            )
            text.set("{http://www.w3.org/XML/1998/namespace}lang", "en")
            text.text = reason
        if self.detail:
            name = "detail" if version is SOAP11 else version.tag("Detail")
            etree.SubElement(fault, name).extend(self.detail)
        return fault


class Envelope(NamedTuple):
    version: Version
    headers: list[Element]
    #: The one element in the Body, if there is one.
    body: Element | None

    def element(self) -> Element:
        """Return a new Envelope element, and move the headers and the body into it."""
        root = etree.Element(self.version.tag("Envelope"), nsmap={"soap": self.version.namespace})
        if self.headers:
            etree.SubElement(root, self.version.tag("Header")).extend(self.headers)
        body = etree.SubElement(root, self.version.tag("Body"))
        if self.body is not None:
            body.append(self.body)
        return root

    def must_understand(self) -> list[Element]:
        """Return the headers that are meant for this service and may not be ignored."""
        tag = self.version.tag
        role = tag("actor" if self.version is SOAP11 else "role")
        return [
            header
            for header in self.headers
            if header.get(tag("mustUnderstand")) in ("1", "true")
            and header.get(role, "/next").endswith(("/next", "/ultimateReceiver"))
        ]


def parse(data: bytes, charset: str | None) -> Envelope:
    """Raises `Fault`. libxml2 itself refuses nesting beyond 256 levels."""
    try:
        parser = etree.XMLParser(
            encoding=charset, resolve_entities=False, remove_comments=True, remove_pis=True
        )
    except LookupError:
        raise Fault("Client", f"The charset {charset} is unknown.", status=415) from None
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        raise Fault("Client", f"The XML is not well-formed: {error.msg}", status=400) from None
    if root.getroottree().docinfo.doctype:
        raise Fault("Client", "A SOAP message may not have a DOCTYPE.", status=400)
    _limit_namespaces(root)
    return unpack(root)


def _limit_namespaces(root: Element) -> None:
    """Every element repeats its ancestors' namespaces, so a small request could cost minutes."""
    in_scope = 0
    for event, declared in etree.iterwalk(root, events=("start-ns", "end-ns")):
        in_scope += 1 if event == "start-ns" else -1
        if in_scope > _MAX_NAMESPACES or (declared and len(declared[1]) > _MAX_NAMESPACE_LENGTH):
            limit = f"{_MAX_NAMESPACES} namespaces at once, of {_MAX_NAMESPACE_LENGTH} characters"
            raise Fault("Client", f"A request may declare up to {limit} each.", status=400)


def unpack(root: Element) -> Envelope:
    """Raises `Fault`."""
    version = _BY_ROOT.get(str(root.tag))
    if version is None:
        code = "VersionMismatch" if etree.QName(root).localname == "Envelope" else "Client"
        raise Fault(code, f"Expected a SOAP Envelope, got {root.tag!s}.")
    parts = {part.tag: list(part) for part in root}
    body = parts.get(version.tag("Body"))
    if body is None or len(parts) < len(root):
        raise Fault("Client", "The Envelope must have one Body, and at most one Header.")
    if len(body) > 1:
        raise Fault("Client", f"The Body must hold one element, not {len(body)}.")
    return Envelope(version, parts.get(version.tag("Header"), []), body[0] if body else None)
