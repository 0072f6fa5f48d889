import os
import shutil
import uuid

import django
import pytest
from django.conf import settings as django_settings
from django.urls import clear_url_caches, set_urlconf
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from datastreams import registry
from datastreams.conf import conf
from tests.support.deployment import Deployment
from tests.support.services import OwnKafka, Services

SERVICES = pytest.StashKey[Services]()

hypothesis_settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
hypothesis_settings.load_profile("repeatable")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    # The workers of pytest-xdist inherit the environment that names the services.
    if not hasattr(config, "workerinput"):
        config.stash[SERVICES] = services = Services()
        config.add_cleanup(services.stop)
    django.setup()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    config.stash[SERVICES].start()


@pytest.fixture(scope="session")
def services(pytestconfig):
    """Kafka and PostgreSQL are up. The database, `name` and `deploy` all imply it."""
    if SERVICES in pytestconfig.stash:
        pytestconfig.stash[SERVICES].start()


@pytest.fixture(scope="session")
def django_db_keepdb(services):
    """The whole server is thrown away, so there is no need to drop the database."""
    return True


@pytest.fixture(autouse=True)
def _restore_registry():
    lists = (registry.topics, registry.pipelines, registry.sources)
    before = [list(declared) for declared in lists]
    yield
    for declared, saved in zip(lists, before, strict=True):
        declared[:] = saved


@pytest.fixture(autouse=True)
def _restore_settings():
    """The `settings` fixture, used inside `override_settings`, would put that override back."""
    before = django_settings._wrapped
    yield
    if django_settings._wrapped is not before:
        django_settings._wrapped = before
        clear_url_caches()
        set_urlconf(None)
        conf.cache_clear()


@pytest.fixture
def name(services):
    """A name that no other test uses, fit for a topic, a pipeline or a table."""
    return f"t{uuid.uuid4().hex[:12]}"


def _deployer(directory):
    made = []

    def deploy(settings="sourcesink.settings", **env):
        made.append(Deployment(directory, settings, env))
        return made[-1]

    yield deploy
    for deployment in made:
        deployment.close()


@pytest.fixture
def deploy(services, tmp_path_factory):
    yield from _deployer(tmp_path_factory.mktemp("deploy"))


@pytest.fixture(scope="module")
def module_deploy(services, tmp_path_factory):
    """As `deploy`, for a deployment that all the tests of a file share."""
    yield from _deployer(tmp_path_factory.mktemp("deploy"))


@pytest.fixture
def own_kafka(tmp_path_factory):
    kafka = OwnKafka(tmp_path_factory.mktemp("kafka"))
    try:
        kafka.start()
        yield kafka
    finally:
        kafka.stop(patience=0)


@pytest.fixture
def page(monkeypatch):
    from playwright.sync_api import sync_playwright

    # Playwright runs an event loop in this thread, which Django would take for async code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "The browser tests need Chromium on the PATH, or its path in CHROMIUM."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        page = browser.new_page()
        page.set_default_timeout(60_000)
        yield page
        browser.close()
