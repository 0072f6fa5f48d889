"""The how-to's code, called by zeep and by Java, and contracts of other makes."""

import json
import os
import re
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from types import ModuleType

import msgspec
import pytest
import requests
import zeep
from lxml import etree

from datastreams.errors import DefinitionError
from datastreams.sources.soap import SoapCall, SoapFault, SoapSource
from tests.soap.support import (
    DOCS,
    PURCHASING,
    SOAP12,
    envelope,
    fault_of,
    post,
    serving,
    write_wsdl,
    zeep_client,
)
from tests.support.kafka import read
from tests.support.services import AUTH

JAVA = Path(__file__).with_name("java")
TEXT = '<element name="in" type="string"/>'
ORDER = """<order xmlns="urn:example:orders"><number>1</number>
<placedAt>2026-03-01T09:30:00Z</placedAt><priority>normal</priority><deliverBy xsi:nil="true"/>
<pickupPoint>7</pickupPoint>
<line sku="a"><quantity>1</quantity><price>2.50</price></line></order>"""


@pytest.fixture
def how_to(name, settings, monkeypatch, transactional_db):
    settings.DATASTREAMS = {"PREFIX": name}
    page = DOCS / "given-wsdl.md"
    module = ModuleType("how_to")
    module.__file__ = str(page)
    monkeypatch.setitem(sys.modules, "how_to", module)
    exec("".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), vars(module))
    return module


def published(how_to, key):
    return [
        message.value() and json.loads(message.value(), parse_float=Decimal)
        for message in read(how_to.purchases.name)
        if message.key() == key.encode()
    ]


@pytest.mark.parametrize("port", ["Soap11", "Soap12"])
def test_zeep_calls_the_how_to(how_to, port):
    order = {
        "number": "A-1",
        "placedAt": datetime.fromisoformat("2026-03-01T09:30:00.000250-05:00"),
        "priority": "normal",
        "deliverBy": date(2026, 4, 1),
        "address": {"street": "1 Rue d'Été", "city": ""},
        "line": [{"sku": "a", "quantity": 2, "price": Decimal("12.30")}],
    }
    with serving(how_to.purchasing) as url:
        service = zeep_client(f"{url}?wsdl", port_name=port).service
        receipt = service.placeOrder(**order, _soapheaders={"buyer": "acme"})
        assert (receipt.number, str(receipt.total)) == ("A-1", "24.60")

        with pytest.raises(zeep.exceptions.Fault, match="over the credit limit") as caught:
            service.placeOrder(**order | {"line": [{"sku": "b", "quantity": 2, "price": 9999}]})
        assert caught.value.detail.findtext("{urn:example:orders}creditLimit") == "10000"
        assert service.cancelOrder("A-1") is None

    dates = {"placedAt": "2026-03-01T09:30:00.000250-05:00", "deliverBy": "2026-04-01"}
    assert published(how_to, "A-1") == [order | dates | {"note": None, "pickupPoint": None}, None]
    assert dict(read(how_to.purchases.name)[0].headers())["buyer"] == b"acme"


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_generated_java_client_calls_the_how_to(how_to, tmp_path):
    listing = tmp_path / "classpath"
    run("mvn", "-B", "-q", "-f", JAVA, "dependency:build-classpath", f"-Dmdep.outputFile={listing}")
    classpath = listing.read_text() + os.pathsep + str(tmp_path)
    java = [
        Path(os.environ.get("JAVA_HOME", "/usr"), "bin/java"),
        "-XX:TieredStopAtLevel=1",
        "-cp",
        classpath,
    ]
    run(
        *java, "com.sun.tools.ws.WsImport", "-extension", "-p", "client", "-d", tmp_path, PURCHASING
    )
    with serving(how_to.purchasing) as url:
        printed = run(*java, JAVA / "Buyer.java", url, *AUTH)

    assert printed.splitlines() == [
        *("total 37.20", "limit 10000", "fault Client"),
        *("total 37.20", "limit 10000", "fault Sender"),
    ]
    for number in "java-11", "java-12":
        order, cancellation = published(how_to, number)
        assert order == {
            "number": number,
            "placedAt": "2026-03-01T09:30:00.250000+01:00",
            "priority": "urgent",
            "deliverBy": None,
            "note": "Grüße <&>",
            "address": None,
            "pickupPoint": 0,
            "line": [
                {"sku": "sku-12.30", "quantity": 3, "price": Decimal("12.30")},
                {"sku": "sku-0.10", "quantity": 3, "price": Decimal("0.10")},
            ],
        }
        assert cancellation is None


def test_every_file_is_served_as_it_is_but_for_addresses():
    def without_addresses(data):
        text = etree.tostring(etree.fromstring(data).getroottree(), method="c14n")
        return re.sub(rb'ocation="[^"]*"', b"", text)

    with serving(SoapSource(PURCHASING)) as url:
        parts = [requests.get(f"{url}?part={part}", auth=AUTH) for part in (*range(6), "port.wsdl")]
    assert [part.status_code for part in parts] == [200] * 5 + [404] * 2
    assert {without_addresses(part.content) for part in parts[:5]} == {
        without_addresses(path.read_bytes()) for path in PURCHASING.parent.rglob("*.*")
    }


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [
        ("normal", "asap", "'asap' is not an element of the set"),
        ("2.50", "2,50", "'2,50' is not a valid value"),
        ("2.50", "2.505", "fractionDigits"),
        ("2026-03-01T09:30:00Z", "01/03/2026", "xs:dateTime"),
        ("2026-03-01T09:30:00Z", "12026-03-01T09:30:00Z", "placedAt cannot be read"),
        ("<number>1</number>", '<number xsi:nil="true"/>', "not 'nillable'"),
        ("<pickupPoint>7</pickupPoint>", "<pickupPoint>7</pickupPoint>" * 2, "not expected"),
        (' sku="a"', "", "'sku' is required"),
        ("</order>", "<line/>" * 100_000 + "</order>", "'sku' is required"),
    ],
    ids=lambda value: value[:24],
)
def test_a_request_is_validated(good, bad, words):
    source = SoapSource(PURCHASING)
    source.operation("placeOrder")(lambda call: {"number": "1", "total": 1})
    assert post(source, envelope(ORDER, soap=SOAP12)).status_code == 200
    response = post(source, envelope(ORDER.replace(good, bad), soap=SOAP12))
    assert (response.status_code, fault_of(response)[0]) == (400, "Sender")
    assert response["Content-Type"].startswith("application/soap+xml")
    assert words in fault_of(response)[1]


class Headers(msgspec.Struct):
    buyer: str


def test_headers_are_validated_and_typed():
    source = SoapSource(PURCHASING)

    @source.operation("placeOrder")
    def place(call: SoapCall[dict, Headers]):
        return {"number": call.headers.buyer, "total": 1}

    buyer = '<buyer xmlns="urn:example:orders" s:mustUnderstand="1">{}</buyer>'
    assert b">acme<" in post(source, envelope(ORDER, buyer.format("acme"))).content
    assert "buyer" in fault_of(post(source, envelope(ORDER, buyer.format("<a/>"))))[1]
    assert "twice" in fault_of(post(source, envelope(ORDER, buyer.format("acme") * 2)))[1]
    assert "missing required field `buyer`" in fault_of(post(source, envelope(ORDER)))[1]


def test_a_reply_can_have_headers(tmp_path):
    wsdl = write_wsdl(tmp_path, TEXT + '<element name="left" type="int"/>')
    header = '<soap:header message="t:h" part="h" use="literal"/>'
    message = '<message name="h"><part name="h" element="t:left"/></message><portType'
    wsdl.write_text(
        wsdl.read_text().replace("<output>", f"<output>{header}").replace("<portType", message)
    )
    source = SoapSource(wsdl)
    source.operation("echo")(lambda call: call.reply_headers.update(left=0) or call.body)
    with serving(source) as url:
        reply = zeep_client(f"{url}?wsdl").service.echo("a")
    assert (reply.header.h, reply.body) == (0, "a")


def undeclared(call):
    raise SoapFault("No.", name="Closed")


@pytest.mark.parametrize(
    ("function", "logged"),
    [
        (lambda call: {"number": "1"}, "total is required"),
        (lambda call: {"number": "1", "total": 1, "tax": 1}, "receipt has no tax"),
        (lambda call: {"number": "1", "total": "private"}, "total' does not fit"),
        (undeclared, "declares no Closed, only: OverLimit"),
        (None, "placeOrder has no function"),
    ],
)
def test_a_reply_outside_the_contract_is_never_sent(caplog, function, logged):
    source = SoapSource(PURCHASING)
    if function:
        source.operation("placeOrder")(function)
    assert fault_of(post(source, envelope(ORDER)))[0] == "Server"
    assert logged in caplog.text
    assert "private" not in caplog.text


def test_rpc_style(tmp_path):
    point = (
        '<complexType name="P"><sequence><element name="x" type="int"/></sequence></complexType>'
    )
    parts = '<part name="at" type="t:P"/><part name="price" type="xs:decimal"/>'
    source = SoapSource(write_wsdl(tmp_path, point, parts=parts, style="rpc"))
    source.operation("echo")(lambda call: call.body | {"price": call.body["price"] * 2})
    with serving(source) as url:
        reply = zeep_client(f"{url}?wsdl").service.echo(at={"x": 3}, price=Decimal("0.10"))
    assert (reply.at.x, str(reply.price)) == (3, "0.20")
    assert fault_of(post(source, envelope('<echo xmlns="urn:rpc"/>')))[0] == "Client"


def test_soapaction_tells_apart_operations_that_take_the_same_element(tmp_path):
    wsdl = write_wsdl(tmp_path, TEXT)
    text = re.sub(
        r'<operation name="echo">(.*)', r'\g<0><operation name="shout">\1', wsdl.read_text()
    )
    wsdl.write_text(
        re.sub(r'"(\w+)"><input>', r'"\1"><soap:operation soapAction="\1"/><input>', text)
    )
    source = SoapSource(wsdl)
    source.operation("echo")(lambda call: call.body)
    source.operation("shout")(lambda call: call.body.upper())
    call = envelope('<in xmlns="urn:t">hi</in>')
    assert b">hi<" in post(source, call, SOAPAction='"echo"').content
    assert b">HI<" in post(source, call, SOAPAction="shout").content
    assert "SOAPAction" in fault_of(post(source, call))[1]


def test_imports_by_url_of_one_namespace_and_with_no_namespace(tmp_path):
    def schema(name, content, attributes='targetNamespace="urn:u"'):
        xs = 'xmlns:xs="http://www.w3.org/2001/XMLSchema" elementFormDefault="qualified"'
        (tmp_path / name).write_text(f"<xs:schema {xs} {attributes}>{content}</xs:schema>")

    schema("a b.xsd", '<xs:element name="a" type="xs:int"/>')
    schema("b.xsd", '<xs:element name="b" type="xs:boolean"/>')
    member = '<xs:sequence><xs:element name="d" type="xs:int"/></xs:sequence>'
    schema("c.xsd", f'<xs:complexType name="C">{member}</xs:complexType>', "")
    url = "http://legacy.invalid/service?xsd=2"
    wsdl = write_wsdl(
        tmp_path,
        f"""<import namespace="urn:u" schemaLocation="a%20b.xsd"/>
        <import namespace="urn:u" schemaLocation="{url}"/><include schemaLocation="c.xsd"/>
        <element name="in"><complexType><sequence xmlns:u="urn:u"><element ref="u:a"/>
        <element ref="u:b"/><element name="c" type="t:C"/></sequence></complexType></element>""",
    )
    with pytest.raises(DefinitionError, match="never fetched: save a copy and pass imports="):
        SoapSource(wsdl)
    source = SoapSource(wsdl, imports={url: tmp_path / "b.xsd"})
    seen = []
    source.operation("echo")(lambda call: seen.append(call.body) or call.body)
    call = '<in xmlns="urn:t" xmlns:u="urn:u"><u:a>1</u:a><u:b>0</u:b><c><d>2</d></c></in>'
    assert post(source, envelope(call)).status_code == 200
    assert seen == [{"a": 1, "b": False, "c": {"d": 2}}]


def test_what_generators_add_to_a_contract_does_no_harm(tmp_path):
    """Plain HTTP bindings, policies, comments and another encoding."""
    wsdl = write_wsdl(tmp_path, f"<!-- generated --><annotation/>{TEXT}")
    extras = """<!-- generated --><documentation>Echoes.</documentation>
    <Policy xmlns="http://schemas.xmlsoap.org/ws/2004/09/policy"><All/></Policy>
    <binding name="Get" type="t:P" xmlns:http="http://schemas.xmlsoap.org/wsdl/http/">
      <http:binding verb="GET"/><operation name="echo"><http:operation location="/echo"/>
      <input><http:urlEncoded/></input><output/></operation></binding><service"""
    text = '<?xml version="1.0" encoding="utf-16"?>' + wsdl.read_text().replace("<service", extras)
    wsdl.write_text(text, "utf-16", newline="\r\n")
    source = SoapSource(wsdl)
    source.operation("echo")(lambda call: call.body)
    assert b">hi<" in post(source, envelope('<in xmlns="urn:t">hi</in>')).content


def untyped(call: int):
    pass


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda folder: SoapSource(folder / "none.wsdl"), "none.wsdl cannot be read"),
        (lambda folder: SoapSource(PURCHASING.parent / "types/common.xsd"), "not WSDL 1.1"),
        (lambda folder: SoapSource(write_wsdl(folder, '<element name="in" type="t:X"/>')), "X"),
        (lambda folder: SoapSource(write_wsdl(folder, "")), "element {urn:t}in"),
        (lambda folder: SoapSource(PURCHASING).operation("order"), "has cancelOrder, placeOrder"),
        (lambda folder: SoapSource(PURCHASING).operation("placeOrder")(untyped), "SoapCall"),
        (
            lambda folder: SoapSource(write_wsdl(folder, TEXT, use="encoded")).operation("echo"),
            "not literal",
        ),
    ],
)
def test_a_mistake_is_named_when_the_source_is_declared(tmp_path, mistake, words):
    with pytest.raises(DefinitionError, match=re.escape(words)):
        mistake(tmp_path)
