"""The countries example once more, as a `SoapSource`. These are the site's only URLs."""

from typing import Any
from uuid import uuid4

from django.conf import settings
from django.urls import path

from datastreams.sources.soap import SoapCall, SoapSource
from sourcesink.countries.service import FACTS
from sourcesink.countries.streams import CountryCall, countries
from sourcesink.countries.urls import WSDL

source = SoapSource(WSDL)


@source.operation("getCountry")
def get_country(request: SoapCall[dict[str, str]]) -> dict[str, Any]:
    name = request.body["name"]
    call = CountryCall(uuid4(), name, **FACTS[name])
    countries.publish(call.id, call)
    return {"country": {"name": name, **FACTS[name]}}


urlpatterns = [path("ws", source)]
settings.ROOT_URLCONF = __name__
