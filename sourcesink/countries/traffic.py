import random
from urllib.request import ProxyHandler, Request, build_opener

CALL = """<soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/"><soap:Body>
<getCountryRequest xmlns="http://www.baeldung.com/springsoap/gen"><name>{}</name></getCountryRequest>
</soap:Body></soap:Envelope>"""


def step(url: str) -> None:
    """Ask for one country."""
    body = CALL.format(random.choice(["Spain", "Poland", "United Kingdom"])).encode()
    request = Request(f"{url}/ws", body, {"Content-Type": "text/xml; charset=utf-8"})
    # A proxy that the environment names cannot reach this machine's loopback.
    build_opener(ProxyHandler({})).open(request, timeout=20).close()
