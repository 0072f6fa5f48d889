"""The retail example as a running deployment: its walk-through, and wallets against SQL."""

import random
import re
import threading
from decimal import Decimal

import requests
from playwright.sync_api import expect

from tests.support.deployment import ROOT
from tests.support.services import connect, database_url
from tests.support.waiting import eventually

ONLY = ("--only", "product-search,cashback")
PATIENCE = 120


def wallets(deployment, server):
    reply = requests.get(f"{server.url}/customer?size=1000", auth=deployment.auth, timeout=60)
    return {each["customer_id"]: each for each in reply.json(parse_float=Decimal)}


def test_the_walk_through(deploy, page):
    text = (ROOT / "docs/examples/retail.md").read_text()
    insert, delete, promote = re.findall(r"```sql\n(.*?)```", text, re.DOTALL)
    deployment = deploy(OPEN_PATHS="/", ADMIN_PASSWORD="secret")
    prepared = deployment.command("prepare", "--demo-data")
    assert prepared.returncode == 0, prepared.stderr
    server = deployment.start("serve", *ONLY)
    expect.set_options(timeout=PATIENCE * 1000)
    errors, requested = [], []
    page.on("pageerror", errors.append)
    page.on("request", lambda request: requested.append(request.url))

    page.goto(f"{server.url}/products/")
    page.get_by_role("searchbox").fill("moonflower")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    deployment.sql(insert)
    expect(page.get_by_role("heading", name="Moonflower")).to_be_visible()
    deployment.sql(delete)
    expect(page.get_by_text("Nothing matches")).to_be_visible()

    page.goto(f"{server.url}/api/docs/")
    page.get_by_text("/simulate", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/simulate") as answered:
        page.get_by_role("button", name="Execute").click()
    made = answered.value.json()
    assert (made["customer"], len(made["sales"])) == (1000, 5)

    totals = dict(deployment.sql("SELECT sale_id, sum(price * quantity) FROM line_item GROUP BY 1"))
    earned = sum(round(total / 100, 2) for total in totals.values())
    page.goto(f"{server.url}/wallets/")
    page.get_by_role("link", name="Harbour Café").click()
    expect(page.locator("#amount")).to_have_text(f"{earned:,}")
    deployment.sql(promote)
    page.get_by_role("button", name="Simulate 5 sales").click()
    expect(page.locator("#sales")).to_have_text("10")
    expect(page.locator("td .status")).to_have_text(["gold"] * 5 + ["silver"] * 5)

    page.goto(f"{server.url}/admin/datastreams/topic/")
    page.fill("[name=username]", "admin")
    page.fill("[name=password]", "secret")
    page.get_by_role("button", name="Log in").click()
    sale_id = made["sales"][0]
    for topic, shown in (
        ("retail.sale-aggregated", rf'"sale_id": ?{sale_id},.*"total": ?"{totals[sale_id]}"'),
        ("retail.expense-event", rf'"sale_id": ?{sale_id}, ?"op": ?"c"'),
    ):
        page.get_by_role("link", name=deployment.prefix + topic, exact=True).click()
        page.get_by_label("Key").fill(str(sale_id))
        page.get_by_role("button", name="Search").click()
        expect(page.locator("#found")).to_contain_text(re.compile(shown))
        page.goto(f"{server.url}/admin/datastreams/topic/")

    assert errors == []
    assert [url for url in requested if not url.startswith((server.url, "data:", "blob:"))] == []


#: The database notes, by itself, each sale's status at the time of its last change.
REFEREE = """
CREATE TABLE earned_as (sale_id bigint PRIMARY KEY, status text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO earned_as SELECT sale_id, lower(status) FROM sale JOIN customer USING (customer_id)
    WHERE sale_id IN (OLD.sale_id, NEW.sale_id) AND OLD IS DISTINCT FROM NEW
    ON CONFLICT (sale_id) DO UPDATE SET status = excluded.status;
    RETURN NULL;
END $$;
CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON sale FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON line_item
FOR EACH ROW EXECUTE FUNCTION note();
"""
#: PostgreSQL rounds a numeric's half away from zero, so half to even is spelt out.
ANSWER = """
SELECT customer_id, sale_id, total,
       (round(cents) - (cents % 2 = 0.5)::int) / 100
FROM sale JOIN earned_as USING (sale_id)
JOIN (SELECT sale_id, sum(price * quantity) AS total FROM line_item GROUP BY 1) t USING (sale_id),
LATERAL (SELECT total * CASE status WHEN 'silver' THEN 1 WHEN 'gold' THEN 2 ELSE 4 END AS cents) c
"""
SELL = """
WITH s AS (INSERT INTO sale (customer_id) VALUES (%(customer)s) RETURNING sale_id)
INSERT INTO line_item (sale_id, product_id, price, quantity)
SELECT sale_id, 1, %(price)s, n FROM s, generate_series(1, %(count)s) n
"""
A_SALE = "(SELECT sale_id FROM sale ORDER BY random() LIMIT 1)"
AN_ITEM = "(SELECT line_item_id FROM line_item ORDER BY random() LIMIT 1)"
EDITS = [
    *[SELL] * 3,
    "UPDATE customer SET status = %(status)s WHERE customer_id = %(customer)s",
    f"UPDATE sale SET customer_id = %(customer)s WHERE sale_id = {A_SALE}",
    f"UPDATE line_item SET quantity = %(count)s WHERE line_item_id = {AN_ITEM}",
    f"UPDATE line_item SET sale_id = {A_SALE} WHERE line_item_id = {AN_ITEM}",
    f"DELETE FROM line_item WHERE line_item_id = {AN_ITEM}",
    f"DELETE FROM sale WHERE sale_id = {A_SALE}",
]


def edit(legacy, chance, statements=EDITS):
    values = {
        "customer": chance.randint(1, 8),
        "status": chance.choice(["silver", "Gold", "PLATINUM"]),
        "price": Decimal(chance.randrange(25, 20_000, 25)).scaleb(-2),
        "count": chance.randint(1, 3),
    }
    legacy.execute(chance.choice(statements), values)


def test_wallets_equal_sql_after_edits_and_kills_with_the_tables_in_another_database(deploy):
    other, chance = deploy(), random.Random(6)
    other.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    deployment = deploy(RETAIL_DATABASE_URL=database_url(other.database))
    assert deployment.manage("migrate", "--database", "retail").returncode == 0
    tables = other.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")
    assert tables == [
        ("customer",),
        ("django_migrations",),
        ("line_item",),
        ("product",),
        ("sale",),
    ]

    with connect(other.database) as legacy:
        legacy.execute(REFEREE + "SELECT setseed(0.6)")
        legacy.execute("INSERT INTO customer SELECT n, n, 'gold' FROM generate_series(1, 8) n")
        for _ in range(30):
            edit(legacy, chance, [SELL])

        def agree():
            found = wallets(deployment, server)
            answer = sorted(legacy.execute(ANSWER).fetchall())
            assert answer == [
                (customer, each["sale_id"], each["amount"], each["earnedCashback"])
                for customer, wallet in found.items()
                for each in wallet["expenses"]
            ]
            for customer, wallet in found.items():
                assert wallet["cashback"]["amount"] == sum(r[3] for r in answer if r[0] == customer)
            return len(answer)

        server = deployment.start("serve", *ONLY)
        assert eventually(agree, timeout=PATIENCE) == 30

        def keep_editing():
            while not enough.wait(0.02):
                edit(legacy, chance)

        def newest():
            return deployment.sql("SELECT max(sale_id) FROM retail_expense")[0][0]

        enough, editor = threading.Event(), threading.Thread(target=keep_editing)
        editor.start()
        try:
            for _ in range(2):
                goal = newest() + 30
                eventually(lambda goal=goal: newest() > goal, timeout=PATIENCE)
                server.kill()
                server = deployment.start("serve", *ONLY)
            assert editor.is_alive()
        finally:
            enough.set()
            editor.join()
        assert eventually(agree, timeout=PATIENCE) > 60
    assert deployment.sql("SELECT count(*) FROM datastreams_parked") == [(0,)]
    assert deployment.sql("SELECT count(*) FROM sale") == [(0,)]
