"""Settings of the example project. All that differs between deployments is in the environment."""

import json
import os
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

env = environ.Env()


def secret(name: str) -> str:
    """Not through `env`, which takes a leading $ for the name of another variable."""
    return os.environ.get(name, "")


def words(name: str) -> list[str]:
    return os.environ.get(name, "").replace(",", " ").split()


# Empty when unset: `serve` then refuses to start, and commands that sign nothing still work.
SECRET_KEY = secret("SECRET_KEY")
DEBUG = env.bool("DEBUG", default=False)
ALLOWED_HOSTS = [*words("ALLOWED_HOSTS"), "localhost", "127.0.0.1", "[::1]"]

# Behind a proxy that ends TLS and sets X-Forwarded-Proto.
if env.bool("HTTPS", default=False):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    # The pipelines call the examples' receivers directly, not through the proxy.
    SECURE_REDIRECT_EXEMPT = [r"^rest/orderproduct$", r"^ws/orders$"]
    SECURE_HSTS_SECONDS = 365 * 86_400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

EXAMPLES = [
    f"sourcesink.{name}"
    for name in (
        "orders",
        "orders_soap",
        "countries",
        "flights",
        "payments",
        "globex",
        "retail",
        "quotes",
    )
]
INSTALLED_APPS = [
    "datastreams",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "sourcesink",
    *EXAMPLES,
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "sourcesink.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
TIME_ZONE = env.str("TIME_ZONE", default="UTC")
STATIC_URL = "static/"
WHITENOISE_USE_FINDERS = True  # served from the packages, so there is nothing to collect


def database(url: str) -> dict[str, Any]:
    config: dict[str, Any] = env.db_url_config(url)
    # All threads share the pool. Its short waits let an outage show, and end, quickly.
    pool = {"min_size": 1, "max_size": 20, "timeout": 5, "reconnect_timeout": 3}
    options = {"pool": pool, "connect_timeout": 5, **config.get("OPTIONS", {})}
    return config | {"OPTIONS": options, "CONN_HEALTH_CHECKS": True}


# `dev` loads these settings before it has a database to name.
DATABASES = {"default": database(env.str("DATABASE_URL", default="") or "postgresql:///")}
if password := secret("DATABASE_PASSWORD"):
    DATABASES["default"]["PASSWORD"] = password
if retail_url := env.str("RETAIL_DATABASE_URL", default=""):
    DATABASES["retail"] = database(retail_url)
DATABASE_ROUTERS = ["sourcesink.retail.router.LegacyRouter"]

try:
    DATASTREAMS = {**json.loads(env.str("DATASTREAMS", default="") or "{}")}
except TypeError, ValueError:
    raise ImproperlyConfigured('DATASTREAMS must be a JSON object: {"PARTITIONS": 12}.') from None
# KAFKA_OPTION_SASL_PASSWORD sets `sasl.password`, so that a secret can have a variable to itself.
DATASTREAMS["KAFKA"] = DATASTREAMS.get("KAFKA", {}) | {
    name.removeprefix("KAFKA_OPTION_").lower().replace("_", "."): value
    for name, value in os.environ.items()
    if name.startswith("KAFKA_OPTION_")
}

REST_ENDPOINT_URL = env.str("REST_ENDPOINT_URL", default="")
SOAP_ENDPOINT_URL = env.str("SOAP_ENDPOINT_URL", default="")
FLIGHTS_DIR = env.str("FLIGHTS_DIR", default="")
SEARCH_URL = env.str("SEARCH_URL", default="")
DATASTREAMS_DEV_ENV = {
    "REST_ENDPOINT_URL": "{url}",
    "SOAP_ENDPOINT_URL": "{url}/ws/orders",
    "FLIGHTS_DIR": "{dir}/flights",
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["datastreams.web.rest.ApiCredentials"],
    "DEFAULT_PERMISSION_CLASSES": [],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
}

SPECTACULAR_SETTINGS = {
    "TITLE": "SourceSink",
    "VERSION": "1",
    "DESCRIPTION": "The JSON endpoints of the Datastreams examples.",
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
}

ADMINS = words("ADMINS")
SERVER_EMAIL = env.str("SERVER_EMAIL", default="datastreams@localhost")
mail = env.email_url("EMAIL_URL", default="smtp://localhost:25")
MAILERS = {
    "default": {
        "OPTIONS": {
            "host": mail["EMAIL_HOST"],
            "port": mail["EMAIL_PORT"],
            "username": mail["EMAIL_HOST_USER"],
            "password": mail["EMAIL_HOST_PASSWORD"],
            "use_tls": mail.get("EMAIL_USE_TLS", False),
            "use_ssl": mail.get("EMAIL_USE_SSL", False),
            "timeout": 5,
        }
    }
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"()": "datastreams.console.logs.LineFormatter"},
        "json": {"()": "datastreams.console.logs.JsonFormatter"},
    },
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": env.str("LOG_FORMAT", default="text").lower(),
        }
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "datastreams": {"level": env.str("LOG_LEVEL", default="INFO").upper()},
        # Without its own handlers, one of which would mail requests' contents to ADMINS.
        "django": {"handlers": [], "level": "WARNING"},
        # It warns of each attempt during an outage, which the stages report once.
        "psycopg.pool": {"level": "ERROR"},
    },
}
