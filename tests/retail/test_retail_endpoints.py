"""The retail example's endpoints and pages, on rows that are put straight into the tables."""

import base64
from collections import Counter
from decimal import Decimal

import pytest
from django.test import Client
from django.utils import timezone

from sourcesink.retail import search, traffic
from sourcesink.retail.models import Customer, Expense, IndexedProduct, LineItem, Product, Sale
from tests.support.receiver import Receiver
from tests.support.services import AUTH

pytestmark = pytest.mark.django_db
MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def api():
    token = base64.b64encode(":".join(AUTH).encode()).decode()
    return Client(headers={"Authorization": f"Basic {token}"})


@pytest.fixture
def plants():
    rows = [
        ("Golden Fern in a Clay Pot", "Likes shade."),
        ("Golden Fern", None),
        ("Hosta", "Grows well beside ferns."),
        ("O'Hara Rose", MARKUP),
    ]
    IndexedProduct.objects.bulk_create(IndexedProduct(n, *row) for n, row in enumerate(rows))


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ({"q": "FERNS"}, ["Golden Fern", "Golden Fern in a Clay Pot", "Hosta"]),
        ({"name": " clay  fern "}, ["Golden Fern in a Clay Pot", "Golden Fern"]),
        ({"description": "fern"}, ["Hosta"]),
        ({"name": "hosta", "description": "shade"}, ["Hosta", "Golden Fern in a Clay Pot"]),
        ({"name": '"or -hosta'}, ["Hosta"]),
        ({"q": "o'hara"}, ["O'Hara Rose"]),
        ({"q": "'); DROP TABLE product; -- & | ! :* \\ %s"}, []),
        ({"q": "a " * 100, "name": "b " * 100, "description": "c " * 100}, []),
        ({"q": " "}, []),
    ],
)
def test_search_gives_the_best_match_first(api, plants, query, names):
    assert [found["name"] for found in api.get("/products/search", query).json()] == names


def test_a_search_server_that_is_down_is_a_503(api, settings, monkeypatch):
    with Receiver(lambda request: 503) as server:
        settings.SEARCH_URL = server.url
        monkeypatch.setattr(search, "index", type(search.index)(server.url, "products"))
        for path in "/products/search", "/products/":
            response = api.get(path, {"q": "fern"})
            assert (response.status_code, "answered HTTP 503" in response.text) == (503, True)


def test_customers_come_with_exact_wallets(api):
    Customer.objects.bulk_create(
        Customer(n, name, "gold") for n, name in enumerate(["Café One", "100% Two", "CAFÉ Three"])
    )
    large = Decimal("12345678901234567.10")
    for sale_id in 1, 2:
        Expense.objects.create(
            sale_id=sale_id,
            customer_id=0,
            date="2026-03-01T09:30Z",
            amount=Decimal("5.00"),
            cashback=large,
        )

    def ids(**query):
        return [found["customer_id"] for found in api.get("/customer", query).json()]

    assert [ids(), ids(name="", page="", size=""), ids(name="cAf")] == [
        [0, 1, 2],
        [0, 1, 2],
        [0, 2],
    ]
    assert [ids(name="%"), ids(size=2, page=1), ids(page=9)] == [[1], [2], []]
    expense = '{"sale_id":%d,"amount":5.00,"earnedCashback":%s,"date":"2026-03-01T09:30:00Z"}'
    assert api.get("/customer", {"size": 2}).text == (
        '[{"customer_id":0,"name":"Café One","status":"gold",'
        '"cashback":{"amount":24691357802469134.20},'
        f'"expenses":[{expense % (1, large)},{expense % (2, large)}]}},'
        '{"customer_id":1,"name":"100% Two","status":"gold",'
        '"cashback":{"amount":0.00},"expenses":[]}]'
    )


@pytest.mark.parametrize(
    "path",
    [
        *("/customer?page=-1", "/customer?size=0", "/customer?size=1001", "/customer?page=x"),
        *("/customer?name=%00", "/products/search?q=%00", "/products/search?q=" + "x" * 201),
    ],
)
def test_a_bad_parameter_is_named(api, path):
    response = api.get(path)
    name = path.partition("?")[2].partition("=")[0]
    assert (response.status_code, list(response.json())) == (400, [name])


def test_the_demo_data_and_simulated_sales(api):
    def simulate(body):
        return api.post("/simulate", body, content_type="application/json")

    assert simulate({}).json() == {"detail": "There are no customers."}
    traffic.seed()
    traffic.seed()
    assert (Customer.objects.count(), Product.objects.values("name").distinct().count()) == (
        100,
        1000,
    )
    assert Customer.objects.create(name="New", status="gold").pk == 1100

    made = simulate({"customer": 1000, "count": 200, "unknown": 1}).json()
    assert made["sales"] == [
        *Sale.objects.filter(customer=1000).order_by("pk").values_list("pk", flat=True)
    ]
    items = list(LineItem.objects.select_related("product"))
    sizes = Counter(item.sale_id for item in items)
    assert (len(sizes), {*sizes.values()}) == (200, {1, 2, 3, 4, 5})
    assert {(item.quantity, item.price - item.product.price) for item in items} == {
        (1, 0),
        (2, 0),
        (3, 0),
    }
    assert 1000 <= simulate({"count": 1}).json()["customer"] <= 1100
    traffic.step("")

    assert simulate({"customer": 5}).json() == {"detail": "There is no customer 5."}
    wrong = [
        {"customer": 10**30},
        {"count": 0},
        {"count": 1001},
        {"count": 1.5},
        [],
        "{",
        "[" * 10**6,
    ]
    assert {simulate(body).status_code for body in wrong} == {400}
    assert api.post("/simulate", "", content_type="text/plain").status_code == 400
    assert Sale.objects.count() == 202


def test_the_pages_keep_text_as_text(api, plants):
    Customer.objects.create(pk=1, name=MARKUP, status=f'">{MARKUP}')
    Expense.objects.create(pk=1, customer_id=1, date=timezone.now(), amount=1234, cashback=12)
    for path in "/products/?q=rose", f"/products/?q={MARKUP}%00", "/wallets/?page=x", "/wallets/1/":
        page = api.get(path).text
        assert "&lt;script&gt;" in page
        assert MARKUP not in page
    assert api.get("/wallets/2/").status_code == 404


def test_nothing_is_open_without_credentials(client):
    paths = "/products/", "/wallets/", "/wallets/1/", "/products/search", "/customer"
    responses = [*map(client.get, paths), client.post("/simulate", {}, "application/json")]
    assert {response.status_code for response in responses} == {401}
