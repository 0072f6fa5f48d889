"""spyne's own WSGI server for the countries contract, with validation and without Django.

If TOPIC is set it answers once Kafka has the record, and otherwise it records nothing.
"""

import json
import os
import threading
import uuid
from queue import SimpleQueue

import datastreams.sources  # noqa: F401  (makes spyne importable)

# isort: split
from confluent_kafka import KafkaError, Producer
from spyne import Application, ComplexModel, Integer32, Service, Unicode, rpc
from spyne.protocol.soap import Soap11
from spyne.server.wsgi import WsgiApplication

NAMESPACE = "http://www.baeldung.com/springsoap/gen"
FACTS = {"population": 46_704_314, "capital": "Madrid", "currency": "EUR"}

if TOPIC := os.environ.get("TOPIC"):
    servers = os.environ["KAFKA_BOOTSTRAP_SERVERS"]
    producer = Producer({"bootstrap.servers": servers, "enable.idempotence": True, "linger.ms": 0})

    def serve_reports() -> None:
        while True:
            producer.poll(1)

    threading.Thread(target=serve_reports, daemon=True).start()


def publish(topic: str, name: str) -> None:
    key, reports = str(uuid.uuid4()), SimpleQueue[KafkaError | None]()
    value = json.dumps({"id": key, "name": name, **FACTS})
    producer.produce(topic, value, key, on_delivery=lambda error, _: reports.put(error))
    if error := reports.get():
        raise RuntimeError(error)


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
        if TOPIC:
            publish(TOPIC, name)
        return Country(name=name, **FACTS)


application = WsgiApplication(
    Application([Countries], NAMESPACE, in_protocol=Soap11(validator="lxml"), out_protocol=Soap11())
)
