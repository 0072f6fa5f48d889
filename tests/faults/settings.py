from sourcesink.settings import *  # noqa: F403
from sourcesink.settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "tests.faults"]
