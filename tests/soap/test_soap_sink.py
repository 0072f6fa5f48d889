import re

import pytest
import requests
from django.core.exceptions import ImproperlyConfigured
from lxml import etree

from datastreams import Blocked, Flow, Reject, Topic, Unavailable, pipeline
from datastreams.models import Parked
from datastreams.runtime.failures import Kind, describe, sort
from datastreams.sinks import Basic, Setting, SoapRequest, SoapSink, UsernameToken
from datastreams.sources.soap import SoapFault, SoapSource
from tests.connectors.support import opened, record
from tests.soap.support import PURCHASING, SOAP12, envelope, serving, write_wsdl
from tests.support.receiver import HANG_UP, Receiver, Reply
from tests.support.running import running
from tests.support.services import AUTH
from tests.support.waiting import eventually

ORDER = {
    "number": "A-1",
    "placedAt": "2026-03-01T09:30:00Z",
    "priority": "normal",
    "pickupPoint": 0,
    "line": [{"sku": "<é>", "quantity": 1, "price": "2.50"}],
}
RECEIPT = envelope('<receipt xmlns="urn:example:orders"/>').encode()
TEXT = '<element name="in" type="string"/>'


@pytest.fixture
def calls():
    return []


@pytest.fixture
def purchasing(calls):
    source = SoapSource(PURCHASING)
    source.operation("cancelOrder")(calls.append)

    @source.operation("placeOrder")
    def place(call):
        if call.body["number"] == "refused":
            raise SoapFault("Too dear.", name="OverLimit", detail=5)
        calls.append(call)
        return {"number": "1", "total": 1}

    return source


@pytest.mark.parametrize("port", ["Soap11", "Soap12"])
def test_calls_a_service_found_through_its_wsdl(purchasing, calls, port):
    with serving(purchasing) as url:
        sink = SoapSink(
            f"{url}?wsdl",
            lambda order: SoapRequest("placeOrder", order.value, {"buyer": "acme"}),
            delete=lambda order: SoapRequest("cancelOrder", order.key),
            port=port,
            auth=Basic(*AUTH),
        )
        opened(sink).send(placed := record("A-1", ORDER))
        sink.delete(record("A-1", None))
        with pytest.raises(Reject, match=r"fault: Too dear. <.*creditLimit.*>5<"):
            sink.send(record("B", ORDER | {"number": "refused"}))
    order, cancellation = calls
    assert (order.body["pickupPoint"], order.body["deliverBy"]) == (0, None)
    assert order.body["line"][0]["sku"] == "<é>"
    assert order.headers == {"buyer": "acme"}
    assert order.request.headers["Idempotency-Key"] == placed.idempotency_key
    assert order.request.content_type == (
        "text/xml" if port == "Soap11" else "application/soap+xml"
    )
    assert cancellation.body == "A-1"


@pytest.mark.parametrize("digest", [False, True])
def test_a_username_token(purchasing, calls, settings, digest):
    def send(password):
        settings.SOAP_PASSWORD = password
        token = UsernameToken(AUTH[0], Setting("SOAP_PASSWORD"), digest)
        opened(SoapSink(PURCHASING, "placeOrder", url=url, token=token)).send(record("A", ORDER))

    with serving(purchasing) as url:
        send(AUTH[1])
        with pytest.raises(Unavailable, match="401"):
            send("wrong")
    assert (AUTH[1].encode() in calls[0].request.body) != digest


def fault(code):
    content = f"<faultcode>{code}</faultcode><faultstring>private</faultstring>"
    return envelope(f'<s:Fault xmlns:w="urn:w">{content}</s:Fault>').encode()


def fault12(code, subcode="w:Other"):
    subcode = f"<s:Subcode><s:Value>{subcode}</s:Value></s:Subcode>"
    content = f"<s:Code><s:Value>s:{code}</s:Value>{subcode}</s:Code>"
    reason = "<s:Reason><s:Text>private</s:Text></s:Reason>"
    return envelope(f"<s:Fault>{content}{reason}</s:Fault>", soap=SOAP12).encode()


def in_parts(body):
    return b"\r\n--uuid:1\r\nContent-Type: application/xop+xml\r\n\r\n%s\r\n--uuid:1--" % body


ANSWERS = {
    "reply": (Reply(200, RECEIPT), None),
    "reply in parts": (Reply(200, in_parts(RECEIPT)), None),
    "accepted": (Reply(202), None),
    "client fault": (Reply(500, fault("s:Client")), Kind.REJECTED),
    "client fault with a subcode": (Reply(500, fault(" s:Client.Bad ")), Kind.REJECTED),
    "client fault as 200": (Reply(200, fault("s:Client")), Kind.REJECTED),
    "client fault in parts": (Reply(500, in_parts(fault("s:Client"))), Kind.REJECTED),
    "sender fault": (Reply(400, fault12("Sender")), Kind.REJECTED),
    "413": (Reply(413), Kind.REJECTED),
    "server fault": (Reply(500, fault("s:Server")), Kind.FAILED),
    "receiver fault": (Reply(500, fault12("Receiver")), Kind.FAILED),
    "404": (Reply(404, b"private"), Kind.FAILED),
    "a page": (Reply(200, b"<html><body>private</body></html>"), Kind.FAILED),
    "nothing": (Reply(200), Kind.FAILED),
    "retry later": (Reply(500, fault("s:Server"), {"Retry-After": 3}), Kind.UNAVAILABLE),
    "503 with a fault": (Reply(503, fault("s:Client")), Kind.UNAVAILABLE),
    "token refused": (Reply(500, fault("w:FailedAuthentication")), Kind.UNAVAILABLE),
    "token refused in 1.2": (Reply(400, fault12("Sender", "w:InvalidSecurity")), Kind.UNAVAILABLE),
    "504": (Reply(504), Kind.DOUBTFUL),
    "hang-up": (HANG_UP, Kind.DOUBTFUL),
}


@pytest.mark.parametrize("case", ANSWERS)
def test_answers_are_sorted(case):
    reply, expected = ANSWERS[case]
    kind, logged = None, ""
    with Receiver(lambda request: reply) as service:
        sink = opened(SoapSink(PURCHASING, "placeOrder", url=service.url))
        try:
            sink.send(record("A", ORDER))
        except Exception as error:
            kind, logged = sort(error), describe(error)
    assert kind == expected
    assert "private" not in logged
    assert service.requests[0].headers["SOAPAction"] == '"urn:example:placeOrder"'


def test_a_call_times_out():
    with Receiver(lambda request: eventually(lambda: given_up) and None) as service:
        given_up = False
        sink = opened(SoapSink(PURCHASING, "placeOrder", url=service.url, timeout=0.3))
        with pytest.raises(Exception, match=r"(?i)timeout"):
            sink.send(record("A", ORDER))
        given_up = True


@pytest.mark.parametrize(
    ("value", "words"),
    [(ORDER | {"number": None}, "number is required"), (ORDER | {"nr": 1}, "order has no nr")],
)
def test_a_record_that_does_not_fit_is_rejected_unsent(value, words):
    with Receiver() as service, pytest.raises(Reject, match=words):
        opened(SoapSink(PURCHASING, "placeOrder", url=service.url)).send(record("A", value))
    assert service.requests == []


def test_rpc_style_and_addressing(tmp_path):
    wsdl = write_wsdl(tmp_path, "", parts='<part name="n" type="xs:int"/>', style="rpc")
    action = 'xmlns:a="http://www.w3.org/2007/05/addressing/metadata" a:Action="urn:echo"'
    with Receiver(lambda request: Reply(200, RECEIPT)) as service:
        text = wsdl.read_text().replace("http://echo.invalid", service.url)
        wsdl.write_text(text.replace("<input message", f"<input {action} message"))
        opened(SoapSink(wsdl, "echo")).send(record("A", {"n": 4}))
    sent = etree.fromstring(service.requests[0].body)
    assert sent.findtext("{*}Body/{urn:rpc}echo/n") == "4"
    assert sent.findtext("{*}Header/{*}Action") == "urn:echo"


def test_credentials_go_only_where_they_were_meant_to(tmp_path):
    types = (
        f'<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:t">{TEXT}</schema>'
    )
    with Receiver(lambda request: Reply(200, types.encode())) as other:
        wsdl = write_wsdl(
            tmp_path, f'<include schemaLocation="{other.url}/types.xsd"/>'
        ).read_text()
        wsdl = wsdl.replace("http://echo.invalid", other.url).encode()
        with Receiver(lambda request: Reply(200, wsdl)) as home:
            sink = opened(SoapSink(f"{home.url}/?wsdl", "echo", auth=Basic(*AUTH)))
            with pytest.raises(Blocked, match=r"another host.*url="):
                sink.send(record("A", "text"))
    assert [bool(request.headers["Authorization"]) for request in home.requests] == [True]
    assert [(each.method, each.headers["Authorization"]) for each in other.requests] == [
        ("GET", None)
    ]


@pytest.mark.parametrize(
    ("answer", "error", "words"),
    [
        (404, Unavailable, "answered HTTP 404"),
        (Reply(200, b"Under maintenance"), Blocked, "cannot be read"),
        (Reply(200, b"<html><body/></html>"), Blocked, "no port"),
    ],
)
def test_a_missing_wsdl_is_never_a_records_fault(answer, error, words):
    with Receiver(lambda request: answer) as service, pytest.raises(error, match=words):
        opened(SoapSink(service.url, "echo")).send(record("A", "text"))


@pytest.mark.parametrize(
    ("wsdl", "operation", "options", "words"),
    [
        (
            PURCHASING,
            "placeOrder",
            {"url": Setting("SOAP_ENDPOINT_URL")},
            "SOAP_ENDPOINT_URL is not",
        ),
        (PURCHASING, "order", {}, "no operation 'order'; it has cancelOrder, placeOrder"),
        (PURCHASING, "placeOrder", {"port": "Soap"}, "it has Soap11, Soap12"),
        (PURCHASING.with_name("none.wsdl"), "placeOrder", {}, "none.wsdl"),
    ],
)
def test_a_mistake_stops_the_start(wsdl, operation, options, words):
    with pytest.raises(ImproperlyConfigured, match=re.escape(words)):
        SoapSink(wsdl, operation, **options).open()


@pytest.mark.django_db(transaction=True)
def test_starts_while_the_service_is_down_and_then_delivers_in_order(name, purchasing, calls):
    def forward(request):
        answer = requests.request(
            request.method,
            url.removesuffix("/service") + request.path,
            data=request.body,
            headers=dict(request.headers),
        )
        return Reply(answer.status_code, answer.content)

    orders = Topic(name, key=str, value=dict)
    with serving(purchasing) as url, Receiver(forward) as front:
        front.stop()

        @pipeline(name)
        def deliver(flow: Flow):
            sink = SoapSink(f"{front.url}/service?wsdl", "placeOrder", auth=Basic(*AUTH))
            flow.stream(orders).to(sink)

        for number in "123":
            orders.publish("A", ORDER | {"number": number})
        orders.publish("B", ORDER | {"number": "refused"})
        with running(deliver) as supervisor:
            eventually(lambda: any("failed" in each.reason for each in supervisor.workers))
            assert not Parked.objects.filter(state="dead").exists()
            front.start()
            eventually(lambda: len(calls) == 3 and Parked.objects.filter(state="dead").exists())
    assert [call.body["number"] for call in calls] == ["1", "2", "3"]
    assert "Too dear" in Parked.objects.get().error
    assert Parked.objects.get().cause == "Reject (client fault)"
