"""What both kinds of endpoint do about limits, credentials and faults."""

import io
import logging
from datetime import UTC, datetime, timedelta

import pytest
import requests
import zeep
from django.db import connection, transaction
from lxml import etree
from zeep.wsse import UsernameToken

from datastreams import PublishError, Reject, Unavailable
from datastreams.errors import DefinitionError
from datastreams.sources.soap import SoapFault, SoapSource, SpyneSource
from tests.soap import spyne_app
from tests.soap.support import (
    BASIC,
    SOAP12,
    envelope,
    fault_of,
    post,
    serving,
    write_wsdl,
    zeep_client,
)
from tests.support.services import AUTH

SECRET = "4111-1111-1111-1111"
ECHO = """<element name="echo"><complexType><sequence>
  <element name="text" type="string" nillable="true"/></sequence></complexType></element>"""


def echo(text="hello", attributes=""):
    return f'<echo xmlns="urn:t"><text {attributes}>{text}</text></echo>'


@pytest.fixture
def seen(monkeypatch):
    texts = []
    monkeypatch.setattr(spyne_app, "handle", lambda text: texts.append(text) or text)
    return texts


@pytest.fixture(params=["spyne", "given"])
def view(request, tmp_path, seen):
    if request.param == "spyne":
        return SpyneSource("tests.soap.spyne_app.application")
    source = SoapSource(write_wsdl(tmp_path, ECHO, parts='<part name="p" element="t:echo"/>'))
    source.operation("echo")(lambda call: {"text": spyne_app.handle(call.body["text"])})
    return source


@pytest.fixture
def raising(monkeypatch, seen):
    def make(error):
        def handle(text):
            raise error

        monkeypatch.setattr(spyne_app, "handle", handle)

    return make


def test_zeep_calls_through_the_served_wsdl(view, seen):
    with serving(view) as url:
        assert zeep_client(f"{url}?wsdl").service.echo("Zoë <&> 🙂") == "Zoë <&> 🙂"
    assert seen == ["Zoë <&> 🙂"]


def test_the_address_follows_each_request(view, settings):
    settings.ALLOWED_HOSTS = ["one.test", "two.test"]
    with serving(view) as url:
        for host in "one.test", "two.test:8443":
            wsdl = requests.get(f"{url}?WSDL", auth=AUTH, headers={"Host": host}).content
            address = etree.fromstring(wsdl).find(".//{*}address").get("location")
            assert address == f"http://{host}/service"
        assert requests.get(url, auth=AUTH, headers={"Host": "other.test"}).status_code == 400


@pytest.mark.parametrize(
    ("data", "content_type", "text"),
    [
        ("\ufeff" + envelope(echo("é")), "text/xml; charset=UTF-8", "é"),
        (envelope(echo("é")).encode("utf-16"), "text/xml", "é"),
        (envelope(echo("é")).encode("latin-1"), "text/xml; charset=ISO-8859-1", "é"),
        (
            b'<?xml version="1.0" encoding="windows-1252"?>' + envelope(echo("€")).encode("cp1252"),
            "application/xml",
            "€",
        ),
        (envelope(f"\r\n <!-- a call --> {echo('a<!-- b -->c<?d?>e')}\r\n"), "text/xml", "ace"),
        (envelope(echo("<![CDATA[<b>]]>")), "text/xml", "<b>"),
        (envelope(echo("")), "text/xml", ""),
        (envelope(echo("kept", 'xsi:nil="false"')), "text/xml", "kept"),
        (envelope(echo("", 'xsi:nil="true"')), "text/xml", None),
        (envelope(echo(), '<trace xmlns="urn:x" s:mustUnderstand="0"/>'), "text/xml", "hello"),
    ],
)
def test_a_call_means_the_same_however_it_is_written(view, seen, data, content_type, text):
    assert post(view, data, content_type).status_code == 200
    assert seen == [text]


BAD_CALLS = {
    "nothing": ("", 400, "Client", "not well-formed"),
    "cut short": (envelope(echo())[:-9], 400, "Client", "not well-formed"),
    "wrong bytes": (envelope(echo("é")).encode("latin-1"), 400, "Client", "encoding"),
    "doctype": ('<!DOCTYPE e [<!ENTITY x "y">]>' + envelope(echo("&x;")), 400, "Client", "DOCTYPE"),
    "too deep": (envelope("<a>" * 300 + "</a>" * 300), 400, "Client", "depth"),
    "too large": (envelope(echo("x" * 2_700_000)), 413, "Client", "DATA_UPLOAD_MAX_MEMORY_SIZE"),
    "many prefixes": (
        envelope(echo()).replace(">", "".join(f' xmlns:p{n}="u:"' for n in range(90_000)) + ">", 1),
        400,
        "Client",
        "1000 namespaces",
    ),
    "long namespace": (envelope(f'<a xmlns="urn:{"x" * 500}"/>'), 400, "Client", "500 characters"),
    "no envelope": (echo(), 500, "Client", "Expected a SOAP Envelope"),
    "unknown version": (envelope(echo(), soap="urn:x"), 500, "VersionMismatch", "urn:x"),
    "other version": (envelope(echo(), soap=SOAP12), 500, "VersionMismatch", "SOAP 1.2"),
    "empty body": (envelope(""), 500, "Client", "an empty Body"),
    "two calls": (envelope(echo() * 2), 500, "Client", "one element, not 2"),
    "two bodies": (envelope(f"{echo()}</s:Body><s:Body>{echo()}"), 500, "Client", "one Body"),
    "no namespace": (envelope("<echo/>"), 500, "Client", "try {urn:t}echo"),
    "missing element": (envelope('<echo xmlns="urn:t"/>'), 500, "Client", "{urn:t}text"),
    "unknown header": (
        envelope(echo(), '<tx xmlns="urn:x" s:mustUnderstand="1"/>'),
        500,
        "MustUnderstand",
        "{urn:x}tx",
    ),
}


@pytest.mark.parametrize("case", BAD_CALLS)
def test_a_bad_call_gets_a_fault_that_names_the_cause(view, seen, case):
    data, status, code, words = BAD_CALLS[case]
    response = post(view, data)
    assert (response.status_code, fault_of(response)[0]) == (status, code)
    assert words in fault_of(response)[1]
    assert seen == []


@pytest.mark.parametrize("kind", ["multipart/related", "application/json", "text/xml; charset=x"])
def test_only_xml_is_taken(view, seen, kind):
    assert post(view, envelope(echo()), kind).status_code == 415
    assert seen == []


@pytest.mark.parametrize(("size", "status"), [(10, 200), (2_700_000, 413)])
def test_a_body_in_chunks_under_any_wsgi_server(view, rf, size, status):
    chunked = {
        "wsgi.input": io.BytesIO(envelope(echo("x" * size)).encode()),
        "wsgi.input_terminated": True,
    }
    request = rf.request(
        REQUEST_METHOD="POST", CONTENT_TYPE="text/xml", HTTP_AUTHORIZATION=BASIC, **chunked
    )
    assert view(request).status_code == status


def test_spyne_forces_no_garbage_collection(monkeypatch):
    monkeypatch.setattr("spyne.context._LAST_GC_RUN", 0)
    monkeypatch.setattr("gc.collect", lambda: pytest.fail("It stopped every thread."))
    assert (
        post(SpyneSource("tests.soap.spyne_app.application"), envelope(echo())).status_code == 200
    )


def test_nothing_is_read_or_written_without_credentials(view, seen, settings):
    with serving(view) as url:
        xml = {"Content-Type": "text/xml"}
        for auth in None, (AUTH[0], "wrong"):
            for response in (
                requests.get(f"{url}?wsdl", auth=auth),
                requests.post(url, envelope(echo()), headers=xml, auth=auth),
                requests.post(url, "<broken", headers=xml, auth=auth),
            ):
                assert response.status_code == 401
                assert response.headers["WWW-Authenticate"].startswith("Basic")
        assert requests.put(url, auth=AUTH).status_code == 405
        assert seen == []

        settings.DATASTREAMS = {"OPEN_PATHS": ["/service"]}
        assert zeep_client(f"{url}?wsdl", auth=None).service.echo("open") == "open"


def with_token(token):
    signed, _ = token.apply(etree.fromstring(envelope(echo())), {})
    signed.find("*/{*}Security").set(f"{{{signed.nsmap['s']}}}mustUnderstand", "1")
    return etree.tostring(signed)


@pytest.mark.parametrize("digest", [False, True])
def test_a_username_token_stands_for_basic_credentials(view, seen, settings, digest):
    def status(*credentials):
        call = with_token(UsernameToken(*credentials, use_digest=digest))
        return post(view, call, authorization="").status_code

    assert status(*AUTH) == 200
    assert status(AUTH[0], "wrong") == status("other", AUTH[1]) == status(AUTH[0]) == 401
    settings.DATASTREAMS = {"API_USERNAME": "", "API_PASSWORD": ""}
    assert status("", "") == 401
    assert seen == ["hello"]


def test_a_digest_is_good_once_and_not_for_long(view):
    call = with_token(UsernameToken(*AUTH, use_digest=True))
    assert [post(view, call, authorization="").status_code for _ in "ab"] == [200, 401]
    old = UsernameToken(*AUTH, use_digest=True, created=datetime.now(UTC) - timedelta(minutes=6))
    assert post(view, with_token(old), authorization="").status_code == 401


@pytest.mark.parametrize(
    ("error", "code", "reason", "retry_after"),
    [
        (SoapFault(f"No card {SECRET}\0."), "Client", f"No card {SECRET}\ufffd.", None),
        (SoapFault(SECRET, code="Server"), "Server", SECRET, None),
        (Reject(SECRET), "Client", SECRET, None),
        (PublishError("Kafka is down."), "Server", "call again later", "5"),
        (Unavailable("Busy.", retry_after=7), "Server", "call again later", "7"),
        (KeyError(SECRET), "Server", "its log has the cause", None),
    ],
)
def test_errors_become_faults_and_log_no_payload(
    view, raising, caplog, error, code, reason, retry_after
):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "datastreams")
    raising(error)
    response = post(view, envelope(echo(SECRET)))
    assert (response.status_code, fault_of(response)[0]) == (500, code)
    assert reason in fault_of(response)[1]
    assert (SECRET in fault_of(response)[1]) == (SECRET in reason)
    assert response.get("Retry-After") == retry_after
    post(view, envelope(f"<{SECRET}"))
    post(view, envelope(echo(f"<x{SECRET}/>")))
    assert caplog.text.count("SOAP fault at /service") == 3
    assert SECRET not in caplog.text
    assert ("KeyError at test_soap_endpoints.py" in caplog.text) == isinstance(error, KeyError)


@pytest.mark.django_db(transaction=True)
def test_a_fault_rolls_an_atomic_request_back(view, raising, monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    raising(SoapFault("No."))
    committed = []
    with transaction.atomic():
        transaction.on_commit(lambda: committed.append(True))
        post(view, envelope(echo()))
    assert committed == []


def test_spyne_faults_keep_their_code_and_detail(raising):
    declared = spyne_app.TooLong("Client.TooLong", "It is too long.")
    declared.limit = 3
    with serving(SpyneSource("tests.soap.spyne_app.application")) as url:
        service = zeep_client(f"{url}?wsdl").service
        for error, where in (
            (declared, "{urn:t}TooLong/{urn:t}limit"),
            (spyne_app.Fault("Client.TooLong", "It is too long.", detail={"limit": "3"}), "limit"),
        ):
            raising(error)
            with pytest.raises(zeep.exceptions.Fault, match="It is too long") as caught:
                service.echo("long")
            assert caught.value.code == "soap:Client.TooLong"
            assert caught.value.detail.findtext(where) == "3"


def test_spyne_with_soap_12_headers_and_two_namespaces():
    with serving(SpyneSource("tests.soap.spyne_app.till")) as url:
        service = zeep_client(f"{url}?wsdl").service
        prices = {"Price": [{"amount": "0.10"}, {"amount": "0.20"}]}
        reply = service.add(prices, _soapheaders={"Tenant": {"name": "acme"}})
        assert service.ping() is None
    assert (reply.header.Tenant.name, str(reply.body.addResult.amount)) == ("acme", "0.30")


@pytest.mark.parametrize("path", ["application", "tests.soap.nowhere.application", "no.such.app"])
def test_a_wrong_path_to_spyne_is_named_at_once(path):
    with pytest.raises(DefinitionError, match=path):
        SpyneSource(path)
