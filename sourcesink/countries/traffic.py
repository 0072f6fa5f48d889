import base64
import os
import random
from urllib.request import ProxyHandler, Request, build_opener

CALL = """<soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/"><soap:Body>
<getCountryRequest xmlns="http://www.baeldung.com/springsoap/gen"><name>{}</name></getCountryRequest>
</soap:Body></soap:Envelope>"""


def step(url: str) -> None:
    """Ask for one country."""
    body = CALL.format(random.choice(["Spain", "Poland", "United Kingdom"])).encode()
    # As a proxy that ends TLS would, so that a deployment with HTTPS=true does not redirect.
    headers = {"Content-Type": "text/xml; charset=utf-8", "X-Forwarded-Proto": "https"}
    if username := os.environ.get("API_USERNAME"):
        credentials = f"{username}:{os.environ.get('API_PASSWORD', '')}".encode()
        headers["Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"
    request = Request(f"{url}/ws", body, headers)
    # A proxy that the environment names cannot reach this machine's loopback.
    build_opener(ProxyHandler({})).open(request, timeout=20).close()
