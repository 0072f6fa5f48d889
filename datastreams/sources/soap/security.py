"""WS-Security's username token, checked against the same credentials as HTTP Basic."""

import base64
import hashlib
from datetime import UTC, datetime

from django.core.cache import cache
from django.utils.crypto import constant_time_compare

from datastreams.conf import conf
from datastreams.sources.soap.envelope import Element, Envelope
from datastreams.web import credentials

_OASIS = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity"
_WSSE = f"{{{_OASIS}-secext-1.0.xsd}}"
_WSU = f"{{{_OASIS}-utility-1.0.xsd}}"
HEADER = f"{_WSSE}Security"
#: How far a digest's time of creation may be from this machine's clock.
FRESH_SECONDS = 300


def admits(envelope: Envelope) -> bool:
    for header in envelope.headers:
        if header.tag == HEADER and (token := header.find(f"{_WSSE}UsernameToken")) is not None:
            return _accepts(token)
    return False


def _accepts(token: Element) -> bool:
    username = token.findtext(f"{_WSSE}Username", "")
    password = token.find(f"{_WSSE}Password")
    if password is None or not password.text:
        return False
    if not password.get("Type", "").endswith("#PasswordDigest"):
        return credentials.accepts(username, password.text)

    created = token.findtext(f"{_WSU}Created", "")
    try:
        nonce = base64.b64decode(token.findtext(f"{_WSSE}Nonce", ""))
        age = datetime.now(UTC) - datetime.fromisoformat(created.strip())
    except TypeError, ValueError:
        return False
    secret = conf().api_password
    digest = base64.b64encode(hashlib.sha1(nonce + (created + secret).encode()).digest()).decode()
    return (
        constant_time_compare(password.text.strip(), digest)
        and credentials.accepts(username, secret)
        and abs(age.total_seconds()) <= FRESH_SECONDS
        and cache.add(f"datastreams.soap.digest.{digest}", True, 2 * FRESH_SECONDS)
    )
