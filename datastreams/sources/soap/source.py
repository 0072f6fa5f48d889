"""A SOAP endpoint for a WSDL that somebody else wrote."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_type_hints

import msgspec
from django.http import HttpRequest
from lxml import etree

from datastreams.errors import DefinitionError, needs_extra
from datastreams.sources.soap.contract import Contract, Operation
from datastreams.sources.soap.documents import read_files
from datastreams.sources.soap.endpoint import BrokenReply, Endpoint, require_valid
from datastreams.sources.soap.envelope import Element, Envelope, Fault, SoapFault


@dataclass(frozen=True)
class SoapCall[Body = Any, Headers = dict[str, Any]]:
    """What an operation's function receives, converted to the types in its annotation."""

    body: Body
    #: The SOAP headers that the contract declares and the caller sent, by their elements' names.
    headers: Headers
    request: HttpRequest
    #: Add the reply's SOAP headers here, by their elements' names.
    reply_headers: dict[str, object] = field(default_factory=dict)


class _Handler(NamedTuple):
    function: Callable[[SoapCall[Any, Any]], object]
    body: Any = Any
    headers: Any = Any


class SoapSource(Endpoint):
    """Serves the contract in the file `wsdl`, and the files that it imports.

    Nothing is ever fetched: `imports` gives a local file for each import that is a URL.
    """

    def __init__(
        self, wsdl: str | Path, *, imports: Mapping[str, str | Path] | None = None
    ) -> None:
        super().__init__()
        self._given = Contract(read_files(Path(wsdl), imports or {}))
        self._handlers: dict[str, _Handler] = {}

    def operation[F: Callable[[SoapCall[Any, Any]], object]](self, name: str) -> Callable[[F], F]:
        """Decorate the function that takes an operation's `SoapCall` and returns its reply."""
        contract = self._given
        names = {each.name for operations in contract.operations.values() for each in operations}
        if name not in names:
            reason = contract.unsupported.get(name, f"the contract has {', '.join(sorted(names))}")
            raise DefinitionError(f"The operation {name!r} cannot be served: {reason}.")

        def register(function: F) -> F:
            parameters = list(inspect.signature(function).parameters)
            if name in self._handlers or len(parameters) != 1:
                raise DefinitionError(f"{name} needs one function, which takes one SoapCall.")
            hint = get_type_hints(function).get(parameters[0], SoapCall)
            if getattr(hint, "__origin__", hint) is not SoapCall:
                raise DefinitionError(f"The parameter of {name} must be a SoapCall[YourType].")
            self._handlers[name] = _Handler(function, *get_args(hint))
            return function

        return register

    def load(self) -> Contract:
        with needs_extra("soap"):
            from datastreams.sources.soap.values import Values

        self._values = Values(self._given)
        return self._given

    def answer(self, request: HttpRequest, operation: Operation, call: Envelope) -> Envelope:
        handler = self._handlers.get(operation.name)
        if handler is None:
            raise BrokenReply(f"The operation {operation.name} has no function.")
        read = self._values.read
        try:
            body = None if call.body is None else read(call.body)
            headers = {
                etree.QName(header).localname: read(header)
                for header in call.headers
                if header.tag in operation.input.headers
            }
            given = SoapCall(
                msgspec.convert(body, handler.body),
                msgspec.convert(headers, handler.headers),
                request,
            )
        except ValueError as error:
            raise Fault("Client", f"The request cannot be taken: {error}") from None
        try:
            result = handler.function(given)
        except SoapFault as fault:
            raise Fault(fault.code, str(fault), detail=self._detail(operation, fault)) from None
        output = operation.output
        if output is None:
            return Envelope(call.version, [], None)
        tags = {etree.QName(tag).localname: tag for tag in output.headers}
        return Envelope(
            call.version,
            [
                self._write(_one_of(tags, name), value)
                for name, value in given.reply_headers.items()
            ],
            self._write(output.body, result) if output.body else None,
        )

    def _detail(self, operation: Operation, fault: SoapFault) -> list[Element]:
        if fault.name is None:
            return []
        detail = self._write(_one_of(operation.faults, fault.name), fault.detail)
        require_valid(self._given, detail)
        return [detail]

    def _write(self, tag: str, value: object) -> Element:
        try:
            return self._values.write(tag, value)
        except ValueError as error:
            raise BrokenReply(f"The reply does not fit the contract: {error}.") from None


def _one_of(tags: dict[str, str], name: str) -> str:
    if name not in tags:
        raise BrokenReply(f"The operation declares no {name}, only: {', '.join(tags) or 'none'}.")
    return tags[name]
