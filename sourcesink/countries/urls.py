from pathlib import Path

from django.urls import path

from datastreams.sources.soap import SpyneSource

# Existing clients know this contract's names, which differ from those that spyne would generate.
WSDL = Path(__file__).with_name("countries.wsdl")
endpoint = SpyneSource("sourcesink.countries.service.application", wsdl=WSDL)

urlpatterns = [path(route, endpoint) for route in ("ws", "ws/", "ws/countries.wsdl")]
