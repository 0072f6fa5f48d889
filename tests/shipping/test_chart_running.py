"""The chart's own commands, variables and probes, against real processes."""

import subprocess

import psycopg
import pytest
import requests
import trustme
from confluent_kafka.admin import (
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography.hazmat.primitives import serialization

from datastreams.devstack import Postgres, tools
from datastreams.devstack.daemons import HOST, free_port, is_free
from tests.shipping.chart import Node, pod, render
from tests.shipping.three_streams import Streams
from tests.support.services import OwnKafka
from tests.support.waiting import eventually


def start_kafka(node, spawn):
    spec = pod(node.manifests["StatefulSet", "datastreams-kafka"])
    node.mount(spec)

    def command(container):
        java, *args = node.command(container)
        jars = str(tools.kafka_jars())
        args = [arg.replace("/opt/kafka/libs", jars) for arg in args]
        return [tools.java_home() / "bin" / java, "-XX:MaxRAM=1g", "-XX:TieredStopAtLevel=1", *args]

    for _ in ("first start", "restart"):
        subprocess.run(command(spec["initContainers"][0]), check=True)
    spawn(command(spec["containers"][0]))
    eventually(lambda: not is_free(node.ports["9092"]), timeout=150)


@pytest.fixture
def start_postgres(tmp_path):
    """Does what the image's entry point does with the container's variables and arguments."""
    started = []

    def start(node):
        (container,) = pod(node.manifests["StatefulSet", "datastreams-postgresql"])["containers"]
        env = node.env(container)
        (folder := tmp_path / "postgres").mkdir()
        (folder / "password").write_text(env["POSTGRES_PASSWORD"])
        (folder / "port").write_text(str(node.ports["5432"]))
        settings = dict(arg.removeprefix("--").split("=") for arg in container["args"])
        started.append(postgres := Postgres(folder, {"wal_level": "replica", **settings}))
        postgres.start()
        postgres.wait()
        with psycopg.connect(postgres.url(), user=env["POSTGRES_USER"], autocommit=True) as server:
            server.execute(f"CREATE DATABASE {env['POSTGRES_DB']}")
        program, *args = container["readinessProbe"]["exec"]["command"]
        args = [node.translate(arg, container) for arg in args]
        subprocess.run([tools.postgres_programs() / program, *args], check=True)
        return postgres.url(env["POSTGRES_DB"])

    yield start
    for postgres in started:
        postgres.stop()


def test_the_default_release_works(spawn, start_postgres, bare_env, tmp_path):
    node = Node(render(), tmp_path / "node", bare_env)
    start_kafka(node, spawn)
    database_url = start_postgres(node)
    site = node.start_application("datastreams", spawn)

    (container,) = pod(node.manifests["Deployment", "datastreams"])["containers"]
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        path = container[probe]["httpGet"]["path"]
        assert requests.get(site.url + path, headers={"Host": "10.244.0.7:8000"}, timeout=60).ok
    streams = Streams(site.env | {"DATABASE_URL": database_url})
    streams.assert_all_flow(site.url)
    assert streams.sql("SELECT username FROM auth_user WHERE is_superuser") == [("admin",)]
    node.run(pod(node.manifests["Pod", "datastreams-test"])["containers"][0])
    assert site.stop() == 0


@pytest.fixture
def secure_kafka(tmp_path):
    """A broker whose `.secure` address takes only SCRAM over TLS; `.secrets` are for the chart."""
    authority = trustme.CA()
    issued = authority.issue_cert(HOST)
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "broker.pem").write_bytes(key + issued.cert_chain_pems[0].bytes())
    kafka = OwnKafka(tmp_path / "kafka")
    kafka.secure = f"{HOST}:{free_port()}"
    kafka.settings["listeners"] += f",SASL_SSL://{kafka.secure}"
    kafka.settings |= {
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL"
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": tmp_path / "broker.pem",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
    }
    password = 'a "$(quoted)" p@ss/word'
    kafka.secrets = {
        "ca": {"ca.crt": authority.cert_pem.bytes().decode()},
        "login": {"username": "streams", "password": password},
    }
    try:
        kafka.start()
        admin = AdminClient({"bootstrap.servers": kafka.address})
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        user = UserScramCredentialUpsertion("streams", scram, password.encode())
        admin.alter_user_scram_credentials([user])["streams"].result()
        yield kafka
    finally:
        kafka.stop(patience=0)


def log_in(url, password):
    """Return the headers of an admin's request, as the proxy that ends TLS passes them on."""
    token = "t" * 32
    proxied = {"X-Forwarded-Proto": "https", "Origin": url.replace("http", "https")}
    reply = requests.post(
        f"{url}/admin/login/",
        {"username": "admin", "password": password, "csrfmiddlewaretoken": token},
        headers=proxied | {"Cookie": f"csrftoken={token}"},
        allow_redirects=False,
        timeout=60,
    )
    return proxied | {"Cookie": f"sessionid={reply.cookies['sessionid']}"}


def test_every_client_reaches_an_outside_kafka_by_scram_over_tls(
    secure_kafka, deploy, spawn, bare_env, tmp_path
):
    external = {"bootstrapServers": secure_kafka.secure, "caSecret": "ca", "saslSecret": "login"}
    values = {
        "kafka": {"external": external},
        "postgresql": {"external": {"urlSecret": "database"}},
        "dedicated": {"database-to-rest": {}},
        "https": True,
    }
    secrets = secure_kafka.secrets | {"database": {"DATABASE_URL": deploy().env["DATABASE_URL"]}}
    node = Node(render(values), tmp_path / "node", bare_env, secrets)
    site = node.start_application("datastreams", spawn)
    alone = node.start_application("datastreams-run-database-to-rest", spawn, free_port())

    # Only the test's own producer uses the plain listener, whose address the pods do not know.
    Streams(site.env | {"KAFKA_BOOTSTRAP_SERVERS": secure_kafka.address}).assert_all_flow(site.url)

    staff = log_in(site.url, site.env["ADMIN_PASSWORD"])
    browser = f"{site.url}/admin/datastreams/topic/flight-topic/"
    assert "Oslo" in requests.get(browser, headers=staff, timeout=60).text
    assert requests.get(browser, allow_redirects=False, timeout=60).status_code == 301
    assert secrets["login"]["password"] not in site.log() + alone.log()
