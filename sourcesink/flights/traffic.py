import random
from decimal import Decimal
from uuid import uuid4

from sourcesink.flights.streams import Flight, new_flights

CITIES = ["Amsterdam", "Lisbon", "London", "Madrid", "Oslo", "Vienna", "Warsaw", "Zürich"]
AIRLINES = ["Example Air", "Sample Wings", "Demo Jet"]


def step(url: str) -> None:
    origin, destination = random.sample(CITIES, 2)
    flight = Flight(
        id=uuid4(),
        origin=origin,
        destination=destination,
        length=random.randint(300, 3000),
        airline=random.choice(AIRLINES),
        price=Decimal(random.randint(2900, 49900)).scaleb(-2),
    )
    new_flights.publish(str(flight.id), flight)
