"""Each flight moves on to a second topic, and from there becomes a file."""

from decimal import Decimal
from uuid import UUID

import msgspec

from datastreams import Flow, Topic, pipeline
from datastreams.sinks import FileSink, Setting


class Flight(msgspec.Struct, frozen=True, rename={"origin": "from", "destination": "to"}):
    id: UUID
    origin: str
    destination: str
    length: int
    airline: str
    price: Decimal


# Only the value's id counts, so a producer may send any key, or none.
new_flights = Topic("flight-source-topic", key=str, value=Flight)
flights = Topic("flight-topic", key=str, value=Flight)


def by_id(key: str, flight: Flight) -> tuple[str, Flight]:
    return str(flight.id), flight


@pipeline("event-to-file", dlt=True)
def event_to_file(flow: Flow) -> None:
    flow.stream(new_flights).map(by_id).to(flights)
    flow.stream(flights).map(by_id).to(FileSink(Setting("FLIGHTS_DIR"), name="Flight-{}".format))
