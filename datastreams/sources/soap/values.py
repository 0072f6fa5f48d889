"""Converts a contract's elements. This is the module that imports zeep."""

from typing import Any

from lxml import etree
from zeep.wsdl import Document

from datastreams.errors import DefinitionError
from datastreams.formats import xsd
from datastreams.sources.soap.contract import Contract
from datastreams.sources.soap.documents import PART, served
from datastreams.sources.soap.envelope import Element

_ADDRESS = "file:///contract"
_PARTS = f"{_ADDRESS}?{PART}="


class Values:
    def __init__(self, contract: Contract) -> None:
        self._files = contract.files
        self._schema: Any = Document(f"{_PARTS}0", self).types  # type: ignore[arg-type]
        self._schema.add_documents(list(contract.wrappers.values()), _ADDRESS)
        self._declared = {each.qname.text: each for each in self._schema.elements}

    def load(self, url: str) -> bytes:
        """Stand in for zeep's transport, so that it reads what callers are served."""
        if not url.startswith(_PARTS):
            raise DefinitionError(f"The contract imports {url} without saying from which file.")
        return served(self._files[int(url.removeprefix(_PARTS))], _ADDRESS)

    def read(self, element: Element) -> Any:
        return xsd.read(self._schema, self._declared[element.tag], element)

    def write(self, tag: str, value: object) -> etree._Element:
        return xsd.write(self._schema, self._declared[tag], value)
