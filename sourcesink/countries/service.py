"""The SOAP service, written with spyne."""

from typing import Any
from uuid import uuid4

from spyne import Application, ComplexModel, Integer32, Service, Unicode, rpc
from spyne.protocol.soap import Soap11

from datastreams.sources.soap import SoapFault
from sourcesink.countries.streams import CountryCall, countries

NAMESPACE = "http://www.baeldung.com/springsoap/gen"
FACTS: dict[str, dict[str, Any]] = {
    "Spain": {"population": 46_704_314, "capital": "Madrid", "currency": "EUR"},
    "Poland": {"population": 38_186_860, "capital": "Warsaw", "currency": "PLN"},
    "United Kingdom": {"population": 63_705_000, "capital": "London", "currency": "GBP"},
}


class Country(ComplexModel):  # type: ignore[misc]
    __namespace__ = NAMESPACE
    name = Unicode
    population = Integer32
    capital = Unicode
    currency = Unicode


class Countries(Service):  # type: ignore[misc]
    @rpc(  # type: ignore[untyped-decorator]
        Unicode,
        _returns=Country,
        _in_message_name="getCountryRequest",
        _out_message_name="getCountryResponse",
        _out_variable_name="country",
    )
    def get_country(context, name: str) -> Country:
        if name not in FACTS:
            raise SoapFault(f"There is no country named {name!r}.")
        call = CountryCall(uuid4(), name, **FACTS[name])
        countries.publish(call.id, call)
        return Country(name=name, **FACTS[name])


application = Application([Countries], NAMESPACE, in_protocol=Soap11(), out_protocol=Soap11())
