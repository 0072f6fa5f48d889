from sourcesink.settings import *  # noqa: F403
from sourcesink.settings import INSTALLED_APPS

INSTALLED_APPS = [app for app in INSTALLED_APPS if not app.startswith("sourcesink.")]
INSTALLED_APPS += ["tests.capture.notes"]
