from sourcesink.settings import *  # noqa: F403

INSTALLED_APPS = ["datastreams", "tests.runtime.crash"]
MIDDLEWARE = []
