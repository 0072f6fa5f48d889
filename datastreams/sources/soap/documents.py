"""A WSDL with all the files that it imports: as callers fetch them, and as one schema."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from lxml import etree

from datastreams.errors import DefinitionError
from datastreams.sources.soap.envelope import Element

WSDL = "{http://schemas.xmlsoap.org/wsdl/}"
WSDL_SOAP11 = "{http://schemas.xmlsoap.org/wsdl/soap/}"
WSDL_SOAP12 = "{http://schemas.xmlsoap.org/wsdl/soap12/}"
XSD = "{http://www.w3.org/2001/XMLSchema}"
#: The query parameter that gives an imported file's number. No request ever names a path.
PART = "part"


def _references(root: Element) -> Iterable[tuple[Element, str]]:
    """Yield each element that points to another file, with the attribute that does."""
    for node in root.iter(f"{WSDL}import", f"{XSD}import", f"{XSD}include", f"{XSD}redefine"):
        attribute = "location" if node.tag == f"{WSDL}import" else "schemaLocation"
        if node.get(attribute):
            yield node, attribute


def read_files(wsdl: Path, imports: Mapping[str, str | Path]) -> list[Element]:
    """Return the WSDL and then its imports, with each reference replaced by a file's number."""
    paths = [wsdl.resolve()]
    roots = []
    for path in paths:
        try:
            root = etree.fromstring(path.read_bytes())
        except (OSError, etree.XMLSyntaxError) as error:
            raise DefinitionError(f"The contract's file {path} cannot be read: {error}.") from None
        roots.append(root)
        for node, attribute in _references(root):
            location = node.attrib[attribute]
            if location not in imports and urlsplit(location).netloc:
                raise DefinitionError(
                    f"{path.name} imports {location}, which is never fetched: "
                    f"save a copy and pass imports={{{location!r}: path}}."
                )
            target = Path(imports.get(location, path.parent / unquote(location))).resolve()
            if target not in paths:
                paths.append(target)
            node.set(attribute, str(paths.index(target)))
    return roots


def served(root: Element, address: str) -> bytes:
    """Return one file as it is, but with the service and its imports at `address`."""
    tree = copy.deepcopy(root.getroottree())
    for node, attribute in _references(tree.getroot()):
        node.set(attribute, f"{address}?{PART}={node.get(attribute)}")
    for node in tree.iter(f"{WSDL_SOAP11}address", f"{WSDL_SOAP12}address"):
        node.set("location", address)
    return etree.tostring(tree, encoding="utf-8", xml_declaration=True)


class _InMemory(etree.Resolver):
    def __init__(self) -> None:
        self.schemas: dict[str, Element] = {}

    def resolve(self, url: str, _: str, context: Any) -> Any:  # type: ignore[override]
        return self.resolve_string(etree.tostring(self.schemas[url]), context, base_url=url)


def combined_schema(roots: list[Element]) -> etree.XMLSchema:
    """Compile every schema in the files, inline or not, into one.

    libxml2 imports a namespace only once, and only from a location. So each namespace gets a
    schema that includes all of its pieces, and every import points there.
    """
    memory = _InMemory()
    for number, root in enumerate(roots):
        for index, schema in enumerate(root.iter(f"{XSD}schema")):
            # A copy by way of text keeps the prefixes that the WSDL around it declares.
            memory.schemas[f"file:/{number}/{index}"] = etree.fromstring(etree.tostring(schema))
    included, imported = set[str](), set[str]()
    for schema in memory.schemas.values():
        for node, attribute in _references(schema):
            node.set(attribute, url := f"file:/{node.get(attribute)}/0")
            (imported if node.tag == f"{XSD}import" else included).add(url)
    pieces = defaultdict(list)
    for url, schema in memory.schemas.items():
        if url in imported or url not in included:
            pieces[schema.get("targetNamespace")].append(url)
    locations = {namespace: f"file:/namespace/{n}" for n, namespace in enumerate(pieces)}
    for schema in memory.schemas.values():
        for node in schema.iter(f"{XSD}import"):
            if location := locations.get(node.get("namespace")):
                node.set("schemaLocation", location)

    parser = etree.XMLParser()
    parser.resolvers.add(memory)
    whole = parser.makeelement(f"{XSD}schema", {"targetNamespace": "urn:datastreams:contract"})
    for namespace, location in locations.items():
        joined = memory.schemas[location] = etree.Element(f"{XSD}schema")
        node = etree.SubElement(whole, f"{XSD}import", schemaLocation=location)
        if namespace:
            joined.set("targetNamespace", namespace)
            node.set("namespace", namespace)
        for url in pieces[namespace]:
            etree.SubElement(joined, f"{XSD}include", schemaLocation=url)
    try:
        return etree.XMLSchema(whole)
    except etree.XMLSchemaParseError as error:
        raise DefinitionError(f"The contract's schema is not valid: {error}.") from None
