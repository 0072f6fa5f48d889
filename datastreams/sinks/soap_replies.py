"""Says what a SOAP service's answer means for a record."""

import re

from lxml import etree

from datastreams.errors import Doubtful, Reject, Unavailable
from datastreams.sinks.http_client import Client, Response

#: WS-Security's ways to say 401.
_NOT_ADMITTED = {
    "FailedAuthentication",
    "FailedCheck",
    "InvalidSecurity",
    "InvalidSecurityToken",
    "MessageExpired",
    "SecurityError",
    "UnsupportedSecurityToken",
}
#: A service that can send attachments wraps every answer in MIME parts, the envelope first.
_FIRST_PART = re.compile(rb"\s*(--[^\r\n]{1,70})\r\n.*?\r\n\r\n(.*?)\r\n\1", re.DOTALL)


class SoapError(Exception):
    """An answer that may be different on the next attempt, such as a server fault."""


def check_reply(client: Client, response: Response, *, one_way: bool) -> None:
    """Return if the service took the record. Only a dead letter shows the service's words."""
    error = None if response.ok else client.error(response)
    if isinstance(error, Unavailable | Doubtful):
        raise error
    body = _body(response.body)
    if body is not None and (fault := body.find(body.tag.replace("}Body", "}Fault"))) is not None:  # type: ignore[arg-type,union-attr]
        raise _error_for(fault, str(client), response.retry_after)
    if error:
        raise error
    if body is None and (response.body.strip() or not (one_way or response.status == 202)):
        # Such as the login page of a proxy: nothing says that the service saw the call.
        raise SoapError(f"{client} answered HTTP {response.status}, but not with a SOAP envelope.")


def _body(data: bytes) -> etree._Element | None:
    part = _FIRST_PART.match(data)
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True)
    try:
        root = etree.fromstring(part[2] if part else data.lstrip(), parser)
    except etree.XMLSyntaxError:
        return None
    return root.find("{*}Body") if etree.QName(root).localname == "Envelope" else None


def _error_for(fault: etree._Element, who: str, retry_after: float) -> Exception:
    nodes = fault.findall("{*}faultcode") or fault.findall("{*}Code//{*}Value")
    codes = ".".join((node.text or "").strip().rpartition(":")[2] for node in nodes).split(".")
    if refusal := _NOT_ADMITTED.intersection(codes):
        return Unavailable(f"{who} refused the WS-Security credentials: {min(refusal)}.")
    rejected = codes[0] in ("Client", "Sender")
    if retry_after and not rejected:
        return Unavailable(f"{who} answered a fault with Retry-After.", retry_after=retry_after)
    words = fault.findtext("{*}faultstring") or fault.findtext("{*}Reason/{*}Text") or ""
    for detail in fault.iterchildren("{*}detail", "{*}Detail"):
        words += " " + "".join(etree.tostring(node, encoding="unicode") for node in detail)
    message = f"{who} answered a {'.'.join(codes)} fault: {words.strip()}"[:2000]
    error = Reject(message) if rejected else SoapError(message)
    error.summary = "client fault" if rejected else "server fault"  # type: ignore[union-attr]
    return error
