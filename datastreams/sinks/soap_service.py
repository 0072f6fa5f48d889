"""A SOAP service as its WSDL describes it: zeep reads that, and the HTTP sink's client calls."""

from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import zeep.wsse
from django.core.exceptions import ImproperlyConfigured
from lxml import etree
from zeep.wsa import WsAddressingPlugin
from zeep.wsdl import Document
from zeep.wsdl.bindings import Soap11Binding, Soap12Binding

from datastreams.errors import Doubtful, Reject, Unavailable
from datastreams.formats import xsd
from datastreams.sinks.http_client import Client, Options
from datastreams.sinks.soap_replies import check_reply

if TYPE_CHECKING:
    from datastreams.sinks.soap import SoapRequest, UsernameToken


def _is_remote(location: str) -> bool:
    return urlsplit(location).scheme in ("http", "https")


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


class Fetcher:
    """Stands in for zeep's transport. Only the service's own host is shown the credentials."""

    def __init__(self, wsdl: str, service: Client | None, options: Options) -> None:
        self.wsdl = wsdl
        self.online = False
        self._home = service.url if service else wsdl
        self._options = options
        if _is_remote(wsdl):
            Client(wsdl, **options).open()

    def load(self, location: str) -> bytes:
        if not _is_remote(location):
            if _is_remote(self.wsdl):
                raise ImproperlyConfigured("A WSDL from a URL may not import a local file.")
            return Path(location).read_bytes()
        if not self.online:
            raise Unavailable
        client = self._client(location)
        try:
            response = client.request("GET")
        except Doubtful as doubt:
            raise Unavailable(f"The WSDL cannot be fetched. {doubt}") from None
        if not response.ok:
            reason = f"The WSDL cannot be fetched: {client} answered HTTP {response.status}."
            raise Unavailable(reason, retry_after=response.retry_after)
        return response.body

    def service_at(self, address: str) -> Client:
        """Return a client for the address that the WSDL gives."""
        if not _is_remote(self.wsdl):
            return Client(address, **self._options)
        if _origin(address) != _origin(self.wsdl):
            raise ImproperlyConfigured(
                f"The WSDL puts its service at another host, {Client(address)}: "
                "say where records and credentials should go with url=."
            )
        return self._client(address)

    def _client(self, url: str) -> Client:
        if _origin(url) != _origin(self._home):
            return Client(url, **self._options | Options(auth=None, headers={}))
        # The user name and password may be in the URL that was given.
        url = urlsplit(url)._replace(netloc=urlsplit(self._home).netloc).geturl()
        return Client(url, **self._options)


class Service:
    """Raises `ImproperlyConfigured`, or `Unavailable` if the WSDL cannot be fetched."""

    def __init__(
        self, fetcher: Fetcher, client: Client | None, port: str | None, token: UsernameToken | None
    ) -> None:
        try:
            document: Any = Document(fetcher.wsdl, fetcher)  # type: ignore[arg-type]
        except Unavailable:
            raise
        except Exception as error:  # zeep raises all kinds, and none is a record's fault
            raise ImproperlyConfigured(f"The WSDL cannot be read: {error}") from None
        ports = {
            name: each
            for service in document.services.values()
            for name, each in service.ports.items()
            if isinstance(each.binding, Soap11Binding | Soap12Binding)
        }
        chosen = ports.get(port or next(iter(ports), ""))
        if chosen is None:
            wanted = f"no SOAP port named {port}; it has {', '.join(ports)}" if ports else "no port"
            raise ImproperlyConfigured(f"The WSDL has {wanted}.")
        self._schema, self._binding = document.types, chosen.binding
        self._client = client or fetcher.service_at(chosen.binding_options["address"])
        self._client.open()
        self._token = token and zeep.wsse.UsernameToken(  # type: ignore[no-untyped-call]
            token.username, token.password, use_digest=token.digest, zulu_timestamp=True
        )

    def operation(self, name: str) -> Any:
        operations = self._binding.all()
        if name not in operations:
            known = ", ".join(sorted(operations))
            raise ImproperlyConfigured(f"The WSDL has no operation {name!r}; it has {known}.")
        return operations[name]

    def call(self, request: SoapRequest, idempotency_key: str) -> None:
        operation = self.operation(request.operation)
        try:
            envelope = self._envelope(operation.input, request)
        except ValueError as error:
            raise Reject(f"The record does not fit {request.operation}: {error}.") from None
        action = operation.soapaction or ""
        headers = {"Idempotency-Key": idempotency_key}
        if isinstance(self._binding, Soap12Binding):
            headers["Content-Type"] = f'application/soap+xml; charset=utf-8; action="{action}"'
        else:
            headers |= {"Content-Type": "text/xml; charset=utf-8", "SOAPAction": f'"{action}"'}
        if operation.abstract.wsa_action:
            address = urlsplit(self._client.url)._replace(netloc=str(self._client)).geturl()
            WsAddressingPlugin(address).egress(envelope, {}, operation, {})  # type: ignore[no-untyped-call]
        if self._token:
            self._token.apply(envelope, {})  # type: ignore[no-untyped-call]
        body = etree.tostring(envelope, encoding="utf-8", xml_declaration=True)
        response = self._client.request("POST", "", body, headers)
        check_reply(self._client, response, one_way=operation.output is None)

    def _envelope(self, message: Any, request: SoapRequest) -> etree._Element:
        soap = self._binding.nsmap["soap-env"]
        envelope = etree.Element(f"{{{soap}}}Envelope", nsmap={"soap": soap})
        if request.headers:
            declared = {element.name: element for _, element in message.header.type.elements}
            if unknown := request.headers.keys() - declared.keys():
                raise ValueError(f"it declares no header {min(unknown)}")
            etree.SubElement(envelope, f"{{{soap}}}Header").extend(
                xsd.write(self._schema, declared[name], value)
                for name, value in request.headers.items()
            )
        body = etree.SubElement(envelope, f"{{{soap}}}Body")
        if message.body is not None:
            content = xsd.write(self._schema, message.body, request.body)
            # zeep describes a message of several parts as the Body itself.
            body.extend(content if content.tag == body.tag else [content])
        return envelope
