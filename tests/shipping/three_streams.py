"""What it means for a deployment to work, seen from outside."""

import json
import uuid
from pathlib import Path

import psycopg
import requests
from confluent_kafka import Producer

from tests.support.waiting import eventually

THREE = "database-to-rest,soap-to-db,event-to-file"
CALL = """<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>
<getCountryRequest xmlns="http://www.baeldung.com/springsoap/gen"><name>Poland</name>
</getCountryRequest></Body></Envelope>"""


class Streams:
    """`env` holds the deployment's variables."""

    def __init__(self, env):
        self.env = env
        self.auth = (env["API_USERNAME"], env["API_PASSWORD"])
        self.flights = Path(env["FLIGHTS_DIR"])

    def sql(self, query, *params):
        with psycopg.connect(self.env["DATABASE_URL"], autocommit=True) as connection:
            return connection.execute(query, params).fetchall()

    def order(self):
        insert = "INSERT INTO order_product (product_name, product_quantity) VALUES ('Desk', 1)"
        return str(self.sql(f"{insert} RETURNING id")[0][0])

    def call(self, url, body=CALL):
        headers = {"Content-Type": "text/xml", "X-Forwarded-Proto": "https"}
        reply = requests.post(f"{url}/ws", body, headers=headers, auth=self.auth, timeout=60)
        assert reply.status_code == 200, reply.text
        assert "Warsaw" in reply.text

    def countries(self):
        return self.sql("SELECT count(*) FROM country WHERE capital = 'Warsaw'")[0][0]

    def fly(self):
        """Publish a flight, and return the file that it should become."""
        key = str(uuid.uuid4())
        trip = {"from": "Oslo", "to": "Zürich", "length": 1400, "airline": "Demo", "price": 99.5}
        topic = self.env.get("DATASTREAMS_PREFIX", "") + "flight-source-topic"
        producer = Producer({"bootstrap.servers": self.env["KAFKA_BOOTSTRAP_SERVERS"]})
        producer.produce(topic, json.dumps({"id": key, **trip}), key)
        assert producer.flush(60) == 0
        return self.flights / f"Flight-{key}"

    def assert_all_flow(self, url):
        """An INSERT arrives as a POST, a SOAP call becomes a row, and a flight becomes a file."""
        before = self.countries()
        order, flight = self.order(), self.fly()
        self.call(url)
        eventually(lambda: self.sql("SELECT FROM orders_arrival WHERE strpos(body, %s) > 0", order))
        eventually(lambda: self.countries() > before)
        eventually(flight.exists)
        assert json.loads(flight.read_text())["to"] == "Zürich"
