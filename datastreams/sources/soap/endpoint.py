"""The one path that every SOAP request takes: limits, credentials, validation and faults."""

import logging
import math
import threading
from abc import ABC, abstractmethod

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.db import connections
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.utils.log import log_response
from lxml import etree

from datastreams.errors import Reject
from datastreams.runtime.failures import Kind, describe, sort
from datastreams.sources.soap import documents, security
from datastreams.sources.soap.contract import Contract, Message, Operation
from datastreams.sources.soap.envelope import (
    SOAP11,
    SOAP12,
    Element,
    Envelope,
    Fault,
    SoapFault,
    Version,
    parse,
)
from datastreams.web import credentials

logger = logging.getLogger("datastreams.soap")

_XML_TYPES = (SOAP11.media_type, SOAP12.media_type, "application/xml")
_RETRY_SECONDS = 5


class BrokenReply(Exception):
    """The service's own answer does not fit its contract."""


class Endpoint(ABC):
    """A Django view: GET gives the WSDL, POST makes a call."""

    # Callers prove who they are in each request, never by a cookie.
    csrf_exempt = True
    login_required = False

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._contract: Contract | None = None

    @abstractmethod
    def load(self) -> Contract:
        """Called at the first request, so that a process that gets none imports no more."""

    @abstractmethod
    def answer(self, request: HttpRequest, operation: Operation, call: Envelope) -> Envelope:
        """Run a call that is admitted and valid. Raises `Fault`, or whatever user code raises."""

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.method in ("GET", "HEAD"):
            return credentials.credentials_required(self._describe)(request)  # type: ignore[return-value]
        if request.method != "POST":
            return HttpResponseNotAllowed(["GET", "HEAD", "POST"])
        version = SOAP12 if request.content_type == SOAP12.media_type else SOAP11
        try:
            call = _admit(request)
        except Fault as fault:
            return _failure(request, version, fault)
        contract = self._loaded()
        try:
            return self._run(request, contract, call)
        except Exception as error:
            version = call.version if call.version in contract.operations else SOAP11
            return _failure(request, version, error)

    def _loaded(self) -> Contract:
        with self._lock:
            self._contract = self._contract or self.load()
            return self._contract

    def _describe(self, request: HttpRequest) -> HttpResponse:
        files = {str(number): root for number, root in enumerate(self._loaded().files)}
        root = files.get(request.GET.get(documents.PART, "0"))
        if root is None:
            raise Http404("The contract has no such part.")
        address = request.build_absolute_uri(request.get_full_path().partition("?")[0])
        if address.endswith(".wsdl"):
            address = address.rpartition("/")[0]
        return HttpResponse(documents.served(root, address), "text/xml; charset=utf-8")

    def _run(self, request: HttpRequest, contract: Contract, call: Envelope) -> HttpResponse:
        action = (request.content_params or {}).get("action") or request.META.get("HTTP_SOAPACTION")
        operation = contract.operation(call, (action or "").strip('"'))
        _check(contract, operation.input, call)
        reply = self.answer(request, operation, call)
        if operation.output is None:
            return HttpResponse(status=202, content_type=call.version.media_type)
        for element in _declared(reply, operation.output):
            require_valid(contract, element)
        return _response(reply, 200)


def _check(contract: Contract, message: Message, call: Envelope) -> None:
    for header in call.must_understand():
        if header.tag != security.HEADER and header.tag not in message.headers:
            raise Fault("MustUnderstand", f"The header {header.tag!s} is not in the contract.")
    elements = _declared(call, message)
    if len({element.tag for element in elements}) < len(elements):
        raise Fault("Client", "The request has one of the contract's headers twice.")
    for element in elements:
        for name in element.keys():  # noqa: SIM118  (an element iterates over its children)
            if name.startswith(call.version.tag("")):  # SOAP's own, which no schema declares
                del element.attrib[name]
        if violation := contract.violation(element):
            raise Fault("Client", f"The request does not fit the contract: {violation}")


def require_valid(contract: Contract, element: Element) -> None:
    """Raises `BrokenReply`, naming the element at fault but not its value."""
    if violation := contract.violation(element):
        raise BrokenReply(violation.partition("': ")[0] + "' does not fit the contract.")


def _declared(envelope: Envelope, message: Message) -> list[Element]:
    headers = [header for header in envelope.headers if header.tag in message.headers]
    return headers if envelope.body is None else [*headers, envelope.body]


def _admit(request: HttpRequest) -> Envelope:
    """Raises `Fault`. The credentials may be inside the envelope, so it is read first."""
    admitted = credentials.admits(request)
    try:
        call = parse(_body(request), (request.content_params or {}).get("charset"))
        if admitted or security.admits(call):
            return call
    except Fault as fault:
        if admitted or fault.status == 413:
            raise
    raise Fault(
        "Client",
        "Send API_USERNAME and API_PASSWORD as HTTP Basic credentials or a WS-Security token.",
        status=401,
    )


def _body(request: HttpRequest) -> bytes:
    if request.content_type not in _XML_TYPES:
        raise Fault("Client", f"The Content-Type must be {' or '.join(_XML_TYPES)}.", status=415)
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    too_big = f"The request is over {limit} bytes, the DATA_UPLOAD_MAX_MEMORY_SIZE setting."
    try:
        body = request.body
        # Java's clients send chunks with no Content-Length, which Django reads as an empty body.
        if not body and request.META.get("wsgi.input_terminated"):
            body = request.META["wsgi.input"].read(None if limit is None else limit + 1)
    except RequestDataTooBig:
        raise Fault("Client", too_big, status=413) from None
    except OSError:
        raise Fault("Client", "The request's body broke off.", status=400) from None
    if limit is not None and len(body) > limit:
        raise Fault("Client", too_big, status=413)
    return body


def _failure(request: HttpRequest, version: Version, error: Exception) -> HttpResponse:
    # Django rolls back only for a view that raises.
    for database in connections.all(initialized_only=True):
        if database.settings_dict["ATOMIC_REQUESTS"] and database.in_atomic_block:
            database.set_rollback(True)
    fault = _fault_for(error)
    response = _response(Envelope(version, [], fault.element(version)), fault.http_status(version))
    if fault.retry_after:
        response["Retry-After"] = math.ceil(fault.retry_after)
    if response.status_code == 401:
        response["WWW-Authenticate"] = credentials.CHALLENGE
    level, cause = "info", f"{fault.code.partition('.')[0]}, HTTP {response.status_code}"
    if fault.code.startswith("Server"):
        level, cause = "error", str(error) if isinstance(error, BrokenReply) else describe(error)
    log_response(
        "SOAP fault at %s: %s", request.path, cause, response=response, logger=logger, level=level
    )
    return response


def _fault_for(error: Exception) -> Fault:
    match error, sort(error):
        case Fault() as fault, _:
            return fault
        case SoapFault(code=code), _:
            return Fault(code, str(error))
        case Reject(), _:
            return Fault("Client", str(error))
        case _, Kind.UNAVAILABLE:
            wait = getattr(error, "retry_after", 0) or _RETRY_SECONDS
            return Fault(
                "Server", "The service is unavailable; call again later.", retry_after=wait
            )
    return Fault("Server", "The service failed; its log has the cause.")


def _response(envelope: Envelope, status: int) -> HttpResponse:
    content = etree.tostring(envelope.element(), encoding="utf-8", xml_declaration=True)
    return HttpResponse(content, f"{envelope.version.media_type}; charset=utf-8", status)
