from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules


class DatastreamsConfig(AppConfig):
    name = "datastreams"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from datastreams import checks  # noqa: F401  (registers them)

        autodiscover_modules("streams")
