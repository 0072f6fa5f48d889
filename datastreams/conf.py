"""The `DATASTREAMS` settings dict, validated."""

import functools
import os
from typing import Annotated, Any

import msgspec
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver

type Options = dict[str, str | int | float | bool]
Positive = Annotated[int, msgspec.Meta(gt=0)]


def _environment(name: str) -> Any:
    return msgspec.field(default_factory=lambda: os.environ.get(name, ""))


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="upper"):
    """Each field is the upper-case key of the same name; docs/settings.md describes them."""

    kafka_bootstrap_servers: str = _environment("KAFKA_BOOTSTRAP_SERVERS")
    kafka: Options = {}
    producer: Options = {}
    consumer: Options = {}
    debezium: Options = {}
    jvm_options: list[str] = []
    schema_registry_url: str = _environment("SCHEMA_REGISTRY_URL")
    schema_registry: Options = {}
    prefix: str = _environment("DATASTREAMS_PREFIX")
    partitions: Positive = 6
    replicas: Positive = 3
    retention_days: Positive = 30
    max_record_bytes: Positive = 8 * 2**20
    max_parked: Positive = 100_000
    outbox_databases: list[str] = msgspec.field(default_factory=lambda: ["default"])
    state_dir: str = _environment("DATASTREAMS_STATE_DIR")
    api_username: str = _environment("API_USERNAME")
    api_password: str = _environment("API_PASSWORD")
    open_paths: list[str] = msgspec.field(
        default_factory=lambda: os.environ.get("OPEN_PATHS", "").replace(",", " ").split()
    )


@functools.cache
def conf() -> Settings:
    try:
        return msgspec.convert(getattr(settings, "DATASTREAMS", {}), Settings)
    except msgspec.ValidationError as error:
        raise ImproperlyConfigured(f"The DATASTREAMS setting is wrong: {error}.") from None


@receiver(setting_changed)
def _forget(setting: str, **_: object) -> None:
    if setting == "DATASTREAMS":
        conf.cache_clear()
