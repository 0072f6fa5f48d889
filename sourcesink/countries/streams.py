from typing import Literal
from uuid import UUID

import msgspec

from datastreams import Flow, Topic, pipeline
from datastreams.sinks import ModelSink
from sourcesink.countries.models import Country


class CountryCall(msgspec.Struct):
    id: UUID
    name: str
    population: int
    capital: str
    currency: Literal["GBP", "EUR", "PLN"]


countries = Topic("country-topic", key=UUID, value=CountryCall)


@pipeline("soap-to-db", dlt=True)
def soap_to_db(flow: Flow) -> None:
    flow.stream(countries).to(ModelSink(Country))
