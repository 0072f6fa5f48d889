from sourcesink import settings
from sourcesink.settings import *  # noqa: F403

EXAMPLES = []
INSTALLED_APPS = [app for app in settings.INSTALLED_APPS if app not in settings.EXAMPLES]
INSTALLED_APPS.append("tests.runtime.crash")
