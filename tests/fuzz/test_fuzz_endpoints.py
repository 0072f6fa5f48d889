from urllib.parse import quote

import pytest
from django.db import transaction
from django.test import Client
from hypothesis import given, settings
from hypothesis import strategies as st

from sourcesink.retail.models import Customer, Product
from tests.fuzz.damage import AWKWARD, damaged, spliced
from tests.fuzz.samples import CREDENTIALS, POSTS, is_client_error

pytestmark = pytest.mark.django_db
client = Client(headers=CREDENTIALS)
CHARSETS = ("utf-8", "utf-16", "latin-1", "utf-7", "hex", "idna", "none", '"', "")
QUERIES = {
    "/products/search": ("q", "name", "description"),
    "/customer": ("name", "page", "size"),
    "/products/": ("q",),
    "/wallets/": ("name", "page"),
    "/ws": ("wsdl", "xsd"),
    "/ws/orders": ("wsdl", "xsd"),
}
texts = st.sampled_from(AWKWARD).map(str.encode) | st.text().map(str.encode) | st.binary()


def post(path, body, content_type, **headers):
    # In a transaction, what a call publishes goes to the outbox and is rolled back with it.
    with transaction.atomic():
        Customer.objects.create(pk=1, name="Shop", status="gold")
        Product.objects.create(name="Fern", price=1)
        response = client.generic("POST", path, body, content_type, headers=headers)
        transaction.set_rollback(True)
    return response


@pytest.mark.parametrize("path", POSTS)
def test_the_good_body_is_taken(path):
    content_type, body = POSTS[path]
    assert post(path, body, content_type).status_code == 200


@pytest.mark.parametrize("path", POSTS)
@settings(max_examples=150)
@given(data=st.data())
def test_any_body_gets_an_answer_or_a_client_error(path, data):
    content_type, good = POSTS[path]
    response = post(path, data.draw(damaged(good)), content_type)
    assert response.status_code == 200 or is_client_error(response), response.content


@pytest.mark.parametrize("path", POSTS)
@settings(max_examples=60)
@given(
    charset=st.sampled_from(CHARSETS),
    name=st.sampled_from(["Authorization", "Idempotency-Key", "SOAPAction", "Accept"]),
    # A server refuses control characters before Django sees them.
    value=spliced(CREDENTIALS["Authorization"].encode()).filter(lambda b: min(b, default=32) > 31),
)
def test_any_header_gets_an_answer_or_a_client_error(path, charset, name, value):
    content_type, good = POSTS[path]
    headers = {name: value.decode("latin-1")}
    response = post(path, good, f"{content_type}; charset={charset}", **headers)
    assert response.status_code == 200 or is_client_error(response), response.content


@pytest.mark.parametrize("path", QUERIES)
@settings(max_examples=60)
@given(data=st.data())
def test_any_query_gets_an_answer_or_a_client_error(path, data):
    asked = data.draw(st.dictionaries(st.sampled_from(QUERIES[path]), texts, min_size=1))
    response = client.get(f"{path}?" + "&".join(f"{k}={quote(v)}" for k, v in asked.items()))
    assert response.status_code == 200 or is_client_error(response), response.content
