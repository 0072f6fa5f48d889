import base64
import itertools
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
import trustme
from django.core.exceptions import ImproperlyConfigured

from datastreams import Doubtful, Unavailable
from datastreams.sinks import Basic, Bearer, HttpSink, OAuth2, Setting, http_auth
from datastreams.sinks.http_errors import HttpError
from tests.connectors.support import opened, record
from tests.support.receiver import Receiver, Reply
from tests.support.services import AUTH


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


def send(sink):
    sink.send(record("k", 1))


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def authorization(receiver, url=None, **options):
    send(opened(HttpSink(url or receiver.url, **options)))
    return receiver.requests[-1].headers["Authorization"]


def test_fixed_credentials(receiver, settings):
    settings.TOKEN = "abc.def\n"
    assert authorization(receiver) is None
    assert authorization(receiver, auth=Basic("zoë", "p:w")) == basic("zoë:p:w")
    assert authorization(receiver, auth=Basic("key")) == basic("key:")
    assert authorization(receiver, auth=Bearer(Setting("TOKEN"))) == "Bearer abc.def"
    assert authorization(receiver, receiver.url.replace("//", "//me:p%40w@")) == basic("me:p@w")
    assert authorization(receiver, headers={"Authorization": Setting("TOKEN")}) == "abc.def"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"auth": Bearer(Setting("NO_TOKEN"))}, "NO_TOKEN is not set"),
        ({"auth": Bearer("Bearer hush")}, "no spaces"),
        ({"auth": OAuth2("http://127.0.0.1", "id", Setting("NO_SECRET"))}, "NO_SECRET is not set"),
        ({"headers": {"X-Key": "hush\nhush"}}, "X-Key"),
        ({"ca": "/no/such/hush.pem"}, "no such file"),
        ({"timeout": 0}, "above zero"),
    ],
)
def test_mistakes_are_named_when_the_sink_opens(options, cause):
    with pytest.raises(ImproperlyConfigured, match=cause) as raised:
        HttpSink("http://127.0.0.1", **options).open()
    assert "hush" not in str(raised.value)


def test_the_api_credentials_go_only_to_this_processs_own_server(receiver, monkeypatch):
    monkeypatch.setenv("DATASTREAMS_OWN_PORT", str(receiver.port))
    assert authorization(receiver) == basic(":".join(AUTH))
    assert authorization(receiver, auth=Bearer("given")) == "Bearer given"
    assert authorization(receiver, headers={"authorization": "given"}) == "given"
    with Receiver() as stranger:
        assert authorization(stranger) is None
        assert authorization(stranger, receiver.url, proxy=stranger.url) is None
        monkeypatch.setenv("DATASTREAMS_OWN_SERVICE", f"127.0.0.1:{stranger.port}")
        assert authorization(stranger) == basic(":".join(AUTH))


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_credentials_follow_no_redirect(receiver, status):
    with Receiver() as other:
        receiver.respond = lambda request: Reply(status, headers={"Location": other.url})
        with pytest.raises(HttpError, match="Redirects are not followed"):
            send(HttpSink(receiver.url, auth=Bearer("hush")))
        assert not other.requests


def test_a_proxy_is_used_when_given_and_not_for_loopback_otherwise(receiver, monkeypatch):
    with Receiver() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        send(HttpSink(receiver.url))
        assert (len(receiver.requests), len(proxy.requests)) == (1, 0)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        send(HttpSink(f"{receiver.url}/in", proxy=proxy.url.replace("//", "//me:pw@")))
        [request] = proxy.requests
        assert request.path == f"{receiver.url}/in"
        assert request.headers["Proxy-Authorization"] == basic("me:pw")


@pytest.fixture
def authority(tmp_path):
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")

    def serving(host, **options):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        ca.issue_cert(host).configure_cert(context)
        ca.configure_trust(context)
        context.verify_mode = options.get("verify_mode", ssl.CERT_NONE)
        return Receiver(tls=context)

    return SimpleNamespace(issue=ca.issue_cert, file=tmp_path / "ca.pem", serving=serving)


def test_tls_is_verified(authority, monkeypatch):
    with authority.serving("127.0.0.1") as right, authority.serving("other.example") as wrong:
        for sink in (HttpSink(right.url), HttpSink(wrong.url, ca=authority.file)):
            with pytest.raises(Unavailable, match="certificate"):
                send(sink)
        assert not right.requests + wrong.requests
        send(HttpSink(right.url, ca=authority.file))
        monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
        send(HttpSink(right.url))
        assert len(right.requests) == 2


def test_a_private_ca_replaces_the_systems(authority, monkeypatch, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    with authority.serving("127.0.0.1") as server, pytest.raises(Unavailable, match="certificate"):
        send(HttpSink(server.url, ca=tmp_path / "other.pem"))


def test_a_client_certificate(authority, tmp_path):
    issued, both, public, key = authority.issue("client"), *(tmp_path / name for name in "abc")
    issued.private_key_and_cert_chain_pem.write_to_path(both)
    issued.cert_chain_pems[0].write_to_path(public)
    issued.private_key_pem.write_to_path(key)
    with authority.serving("127.0.0.1", verify_mode=ssl.CERT_REQUIRED) as server:
        with pytest.raises((Unavailable, Doubtful)):
            send(HttpSink(server.url, ca=authority.file))
        for certificate in (both, (public, key)):
            send(HttpSink(server.url, ca=authority.file, certificate=certificate))
        assert len(server.requests) == 2


@pytest.fixture
def issuer():
    numbers = itertools.count(1)

    def grant(request):
        time.sleep(0.05)  # so that other threads arrive meanwhile
        return Reply(200, {"access_token": f"t{next(numbers)}", "expires_in": "3600"})

    with Receiver(grant) as issuer:
        yield issuer


def send_from_threads(sink):
    with ThreadPoolExecutor(16) as pool:
        return [call.exception() for call in [pool.submit(send, sink) for _ in range(32)]]


def test_all_threads_share_one_token_and_one_refresh(receiver, issuer):
    auth = OAuth2(issuer.url, "my id", "a+b:c", scope="a b", params={"audience": "api"})
    sink = opened(HttpSink(receiver.url, auth=auth, headers={"X-Key": "hush"}))
    assert not issuer.requests
    assert send_from_threads(sink) == [None] * 32
    [asked] = issuer.requests
    assert asked.headers["Authorization"] == basic("my+id:a%2Bb%3Ac")
    assert asked.headers["X-Key"] is None
    assert parse_qs(asked.body.decode()) == {
        "grant_type": ["client_credentials"],
        "scope": ["a b"],
        "audience": ["api"],
    }

    receiver.respond = lambda request: 200 if request.headers["Authorization"][-1] == "2" else 401
    assert send_from_threads(sink) == [None] * 32
    assert len(issuer.requests) == 2


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(http_auth, "time", clock)
    return clock


def test_a_token_is_renewed_before_it_expires(receiver, issuer, clock):
    sink = opened(HttpSink(receiver.url, auth=OAuth2(issuer.url, "id", "hush", in_body=True)))
    for clock.now in (0, 3000, 3590):
        send(sink)
    assert [got.headers["Authorization"][-2:] for got in receiver.requests] == ["t1", "t1", "t2"]
    assert parse_qs(issuer.requests[0].body.decode())["client_secret"] == ["hush"]
    assert issuer.requests[0].headers["Authorization"] is None


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(400, {"error": "invalid_client", "error_description": "hush"}), "invalid_client"),
        (Reply(200, b"<html>hush</html>"), "no usable access_token"),
        (Reply(200, {"access_token": "hush\r\nX-Evil: 1"}), "no usable access_token"),
    ],
)
def test_having_no_token_is_an_outage_that_asks_once(receiver, issuer, clock, reply, cause):
    grant, issuer.respond = issuer.respond, lambda request: reply
    sink = opened(HttpSink(receiver.url, auth=OAuth2(issuer.url, "id", "hush")))
    for error in send_from_threads(sink):
        assert isinstance(error, Unavailable)
        assert cause in str(error)
        assert "hush" not in str(error)
    assert (len(issuer.requests), len(receiver.requests)) == (1, 0)
    issuer.respond, clock.now = grant, 1
    send(sink)
    assert len(receiver.delivered) == 1


def test_a_new_token_that_is_refused_too_is_an_outage(receiver, issuer):
    receiver.respond = lambda request: 401
    with pytest.raises(Unavailable, match="401"):
        send(HttpSink(receiver.url, auth=OAuth2(issuer.url, "id", "hush")))
    assert len(receiver.requests) == 2
