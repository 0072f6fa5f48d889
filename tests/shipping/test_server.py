import re
import signal
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psutil
import pytest
import requests
from django.contrib.admindocs.views import extract_views_from_urlpatterns, simplify_regex
from django.urls import get_resolver

from tests.shipping.three_streams import CALL, Streams
from tests.support.proxy import Proxy
from tests.support.waiting import eventually


def status(url, method="GET", **options):
    return requests.request(method, url, allow_redirects=False, timeout=60, **options).status_code


@pytest.fixture(scope="module")
def deployment(module_deploy):
    return module_deploy(FLIGHTS_DIR="unused")


@pytest.fixture(scope="module")
def site(deployment):
    return deployment.start("serve", "--only", "soap-to-db")


def test_probes_and_metrics_answer_to_any_host_but_the_site_does_not(site, deployment):
    pod = {"headers": {"Host": "10.244.0.7:8000"}, "auth": deployment.auth}
    for path in ("/health/live", "/health/ready", "/metrics"):
        assert status(site.url + path, **pod) == 200
    assert status(f"{site.url}/admin/login/", **pod) == 400


def test_no_path_but_the_probes_and_the_login_answers_without_credentials(site):
    views = extract_views_from_urlpatterns(get_resolver().url_patterns)
    paths = {re.sub(r"<.*?>", "1", simplify_regex(view[1])) for view in views}
    assert {"/", "/ws", "/rest/orderproduct", "/metrics", "/api/schema/"} <= paths
    refusals = (302, 401, 403)  # the admin sends a stranger to its login, and CSRF refuses a POST
    answering = {
        path
        for path in paths
        for method, login in (("GET", None), ("POST", None), ("GET", ("tester", "wrong")))
        if status(site.url + path, method, auth=login) not in refusals
    }
    assert answering == {"/health/live", "/health/ready", "/admin/login/", "/favicon.ico"}


def test_a_body_sent_in_chunks_is_read_up_to_the_limit(site, deployment):
    Streams(deployment.env).call(site.url, iter([CALL[:50].encode(), CALL[50:].encode()]))
    large = iter([b" " * 2**19] * 6)
    assert status(f"{site.url}/ws", "POST", data=large, auth=deployment.auth) == 413


def test_a_worker_that_dies_is_replaced_with_its_pipelines(site, deployment):
    (worker,) = psutil.Process(site.pid).children()
    worker.kill()
    site.wait_until_ready()
    streams = Streams(deployment.env)
    streams.sql("DELETE FROM country RETURNING id")
    streams.call(site.url)
    eventually(streams.countries)


def test_ctrl_c_lets_a_request_finish(site, deployment):
    def slowly():
        yield CALL[:50].encode()
        eventually(lambda: open_connections() > 0)
        site.signal(signal.SIGINT)
        eventually(lambda: not psutil.Process(site.pid).net_connections("tcp"))
        yield CALL[50:].encode()

    def open_connections():
        (worker,) = psutil.Process(site.pid).children()
        taken = [each for each in worker.net_connections("tcp") if each.laddr.port == site.port]
        return len(taken) - 1

    Streams(deployment.env).call(site.url, slowly())
    assert site.popen.wait(60) == 0


def test_run_has_only_probes_and_metrics_and_stays_ready_in_an_outage(deploy):
    deployment = deploy(SECRET_KEY="")
    url = deployment.env["DATABASE_URL"]
    with Proxy("127.0.0.1", urlsplit(url).port) as database:
        deployment.env["DATABASE_URL"] = url.replace(
            f":{urlsplit(url).port}/", f":{database.port}/"
        )
        alone = deployment.start("run", "--only", "soap-to-db")
        assert status(f"{alone.url}/metrics") == 401
        assert status(f"{alone.url}/metrics", auth=deployment.auth) == 200
        for path in ("/", "/admin/login/", "/ws"):
            assert status(alone.url + path, auth=deployment.auth) == 404
        assert "event-to-file" not in alone.log()

        database.cut()
        eventually(lambda: "is waiting" in alone.log())
        assert status(f"{alone.url}/health/live") == status(f"{alone.url}/health/ready") == 200
        assert alone.stop() == 0


@pytest.mark.parametrize(
    ("args", "env", "cause"),
    [
        ([], {"SECRET_KEY": ""}, "SECRET_KEY is not set"),
        ([], {"DATABASE_URL": ""}, "DATABASE_URL is not set"),
        ([], {"KAFKA_BOOTSTRAP_SERVERS": ""}, "KAFKA_BOOTSTRAP_SERVERS is not set"),
        ([], {"DATASTREAMS": "{PARTITIONS: 2}"}, "DATASTREAMS must be a JSON object"),
        (["--only", "database-to-rest"], {}, "REST_ENDPOINT_URL"),
        (["--only", "soap-to-db, nothing"], {}, "There is no pipeline named 'nothing'"),
    ],
)
def test_serve_refuses_to_start_and_names_the_cause(deployment, args, env, cause):
    deployment.env, usual = deployment.env | env, deployment.env
    refused = deployment.start("serve", *args, wait=False)
    deployment.env = usual
    assert refused.popen.wait(120) != 0
    assert cause in refused.log()
    assert "Traceback" not in refused.log()


def test_a_project_that_exits_while_loading_is_not_started_again_and_again(deploy, tmp_path):
    (tmp_path / "quitting.py").write_text("raise SystemExit('Set PARTNER_URL.')")
    deployment = deploy(PYTHONPATH=tmp_path)
    deployment.env["DJANGO_SETTINGS_MODULE"] = "quitting"
    refused = deployment.start("run", wait=False)
    assert refused.popen.wait(60) != 0
    assert refused.log().count("Set PARTNER_URL.") == 1


def test_replicas_that_prepare_at_once_migrate_once_and_make_one_admin(deploy):
    deployment = deploy(ADMIN_PASSWORD="secret")
    deployment.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(deployment.command, ["prepare"] * 2))
    assert [result.returncode for result in results] == [0, 0]
    assert sorted("Applying" in result.stdout for result in results) == [False, True]
    assert deployment.sql("SELECT username FROM auth_user WHERE is_superuser") == [("admin",)]
