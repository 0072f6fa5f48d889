"""A SOAP endpoint whose types and methods are written with spyne."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.http import HttpRequest
from django.utils.module_loading import import_string
from lxml import etree

from datastreams.errors import DefinitionError, needs_extra
from datastreams.sources.soap.contract import Contract, Operation
from datastreams.sources.soap.documents import read_files
from datastreams.sources.soap.endpoint import Endpoint
from datastreams.sources.soap.envelope import Element, Envelope, Fault, unpack

_NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"


class SpyneSource(Endpoint):
    """Serves the `spyne.Application` at a dotted path, which is imported at the first request.

    With `wsdl`, that file is served and enforced in place of the one that spyne generates.
    """

    def __init__(self, application: str, *, wsdl: str | Path | None = None) -> None:
        super().__init__()
        try:
            found = find_spec(application.rpartition(".")[0])
        except ImportError, ValueError:
            found = None
        if not found:
            raise DefinitionError(f"{application!r} is not the dotted path of a spyne Application.")
        self._application = application
        self._given = Contract(read_files(Path(wsdl), {})) if wsdl else None

    def load(self) -> Contract:
        with needs_extra("soap"):
            from spyne.interface.wsdl import Wsdl11
            from spyne.server.django import DjangoHttpMethodContext, DjangoServer

        application = import_string(self._application)
        if not {"soap"} <= application.in_protocol.type & application.out_protocol.type:
            raise DefinitionError(f"{self._application} needs Soap11 or Soap12 as both protocols.")
        application.event_manager.add_listener("method_exception_object", _keep_exception)
        self._server = DjangoServer(application)
        self._context = DjangoHttpMethodContext
        if self._given:
            return self._given
        generated = Wsdl11(application.interface)
        generated.build_interface_document("/")
        root = etree.fromstring(generated.get_interface_document())
        for node in root.iterfind(".//{*}import[@schemaLocation]"):
            del node.attrib["schemaLocation"]  # they name files that do not exist
        return Contract([root])

    def answer(self, request: HttpRequest, operation: Operation, call: Envelope) -> Envelope:
        from spyne import Fault as SpyneFault

        server = self._server
        protocol = server.app.in_protocol
        context = self._context(server, request, call.version.media_type)
        context.in_header_doc, context.in_body_doc = call.headers or None, call.body
        context.method_request_string = operation.input.body
        if call.body is not None:
            context.in_document = call.body.getroottree().getroot()
            _drop_false_nils(context.in_document)
        try:
            context = protocol.generate_method_contexts(context)[0]
            protocol.deserialize(context, protocol.REQUEST)
            server.get_out_object(context)
            if context.out_error is not None:
                raise context.out_error
            context.out_protocol.serialize(context, protocol.RESPONSE)
            return unpack(context.out_document)
        except SpyneFault as fault:
            raise Fault(
                fault.faultcode, fault.faultstring, detail=_detail(context, fault)
            ) from None
        finally:
            context.close()


def _keep_exception(context: Any) -> None:
    """spyne replaces whatever a method raises with "Internal Error", which hides an outage."""
    context.out_error = sys.exception() or context.out_error


def _drop_false_nils(root: Element) -> None:
    """spyne takes xsi:nil="false" for nil, and so would lose the value."""
    for node in root.iter():
        if node.get(_NIL) in ("false", "0"):
            del node.attrib[_NIL]


def _detail(context: Any, fault: Any) -> Element:
    """Return a fault's detail where callers look for it; spyne puts declared fields beside it."""
    from spyne.util.etreeconv import dict_to_etree

    detail = etree.Element("detail")
    kind = type(fault)
    if context.descriptor and kind in (context.descriptor.faults or ()):
        context.out_protocol.complex_to_parent(context, kind, fault, detail, kind.get_namespace())
    elif isinstance(fault.detail, dict):
        dict_to_etree(fault.detail, detail)
    elif etree.iselement(fault.detail):
        detail.append(fault.detail)
    return detail
