"""Serves SOAP views over real HTTP from this process, and builds calls to them."""

import base64
import contextlib
import threading
from pathlib import Path
from socketserver import ThreadingMixIn
from types import ModuleType
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import requests
import zeep
from django.core.handlers.wsgi import WSGIHandler
from django.test import RequestFactory, override_settings
from django.urls import path
from lxml import etree

from tests.support.services import AUTH

DOCS = Path(__file__).parents[2] / "docs"
PURCHASING = DOCS / "purchasing/purchasing.wsdl"
SOAP11 = "http://schemas.xmlsoap.org/soap/envelope/"
SOAP12 = "http://www.w3.org/2003/05/soap-envelope"
XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
BASIC = "Basic " + base64.b64encode(":".join(AUTH).encode()).decode()


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(view):
    """Yield the view's URL."""
    urls = ModuleType("urls")
    urls.urlpatterns = [path("service", view)]
    with (
        override_settings(
            ROOT_URLCONF=urls, MIDDLEWARE=["django.middleware.csrf.CsrfViewMiddleware"]
        ),
        make_server("127.0.0.1", 0, WSGIHandler(), _Server, _Quiet) as server,
    ):
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/service"
        server.shutdown()


def zeep_client(wsdl, auth=AUTH, **options):
    session = requests.Session()
    session.auth = auth
    transport = zeep.Transport(session=session, timeout=60, operation_timeout=60)
    return zeep.Client(str(wsdl), transport=transport, **options)


def envelope(body, header="", soap=SOAP11):
    header = header and f"<s:Header>{header}</s:Header>"
    return f'<s:Envelope xmlns:s="{soap}" {XSI}>{header}<s:Body>{body}</s:Body></s:Envelope>'


def post(view, data, content_type="text/xml", authorization=BASIC, **headers):
    data = data.encode() if isinstance(data, str) else data
    headers["Authorization"] = authorization
    request = RequestFactory().generic("POST", "/service", data, headers=headers)
    request.content_type, _, charset = content_type.partition("; charset=")
    request.content_params = {"charset": charset} if charset else {}
    return view(request)


def fault_of(response):
    """Return a fault's code, without its prefix, and its reason."""
    fault = etree.fromstring(response.content).find("{*}Body/{*}Fault")
    code = fault.findtext("faultcode") or fault.findtext("{*}Code/{*}Value")
    return code.partition(":")[2], fault.findtext("faultstring") or fault.findtext("*/{*}Text")


def write_wsdl(
    folder, schema, *, parts='<part name="p" element="t:in"/>', style="document", use="literal"
):
    """Write a contract whose one operation, `echo`, answers with the parts that it takes."""
    body = f'<soap:body use="{use}" namespace="urn:rpc"/>'
    wsdl = folder / "echo.wsdl"
    wsdl.write_text(f"""
<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:t="urn:t" targetNamespace="urn:t"
    xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/" xmlns:xs="http://www.w3.org/2001/XMLSchema">
  <types>
    <schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:t"
      elementFormDefault="qualified">{schema}</schema>
  </types>
  <message name="m">{parts}</message>
  <portType name="P">
    <operation name="echo"><input message="t:m"/><output message="t:m"/></operation>
  </portType>
  <binding name="B" type="t:P">
    <soap:binding style="{style}" transport="http://schemas.xmlsoap.org/soap/http"/>
    <operation name="echo"><input>{body}</input><output>{body}</output></operation>
  </binding>
  <service name="S">
    <port name="Q" binding="t:B"><soap:address location="http://echo.invalid/"/></port>
  </service>
</definitions>""")
    return wsdl
