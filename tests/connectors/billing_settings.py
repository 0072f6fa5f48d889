"""A project with an outbox in a second database, and a third database that has none."""

from sourcesink.settings import *  # noqa: F403
from sourcesink.settings import DATABASES, DATASTREAMS, database, env

DATABASES["billing"] = database(env.str("BILLING_URL"))
DATABASES["legacy"] = database(env.str("BILLING_URL"))
DATASTREAMS["OUTBOX_DATABASES"] = ["default", "billing"]
