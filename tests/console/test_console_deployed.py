"""The console in a bare Django project, with real processes and a real browser."""

import json
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.support.kafka import produce
from tests.support.receiver import Receiver, Reply
from tests.support.waiting import eventually

SETTINGS = "tests.console.shop.settings"
expect.set_options(timeout=60_000)


def order(key, number, quantity=1):
    return key.encode(), json.dumps({"number": number, "quantity": quantity}).encode()


def test_an_operator_finds_edits_and_replays_a_dead_letter(deploy, page):
    markup = "<img src=x onerror=alert(1)>"

    def refuse_negatives(request):
        return (
            Reply(422, f"{markup} is negative".encode()) if request.json["quantity"] < 0 else None
        )

    with Receiver(refuse_negatives) as receiver:
        shop = deploy(SETTINGS, RECEIVER_URL=receiver.url, DJANGO_SUPERUSER_PASSWORD="secret")
        shop.sql("SELECT setval(pg_get_serial_sequence('datastreams_parked', 'id'), 1000000)")
        shop.manage("createsuperuser", "--noinput", "--username=night", "--email=a@example.org")
        server = shop.start("serve", "--only", "to_warehouse")
        faults, requested = [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: requested.append(request.url))
        page.goto(f"{server.url}/back-office/")
        page.fill("[name=username]", "night")
        page.fill("[name=password]", "secret")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Pipelines").first.click()
        row = page.locator("tbody", has_text="to_warehouse")
        expect(row).to_contain_text("running")
        expect(page.locator("tbody", has_text="to-books")).to_contain_text("No process is running")

        # From here the overview must follow by itself.
        receiver.stop()
        held = [order(markup, 1, -5), order(markup, 2), order(markup, 3)]
        produce(shop.prefix + "orders", [*held, order("other", 4)])
        expect(row).to_contain_text("waiting")
        receiver.start()
        expect(row.locator(".count.held")).to_have_text("2")
        row.locator(".count.dead").click()
        page.get_by_role("searchbox", name="Key or error").fill("is NEGATIVE")
        page.get_by_role("button", name="Search").click()
        page.locator("#records").get_by_role("link", name="orders[").click()
        expect(page.locator("#letter")).to_contain_text(f"{markup} is negative")
        expect(page.locator("#letter")).to_contain_text("2 later records of its key are held")
        assert [request.json["number"] for request in receiver.wait_for(1)] == [4]

        page.get_by_role("button", name="Edit").click()
        page.get_by_label("Value").fill('{"number": 1, "quantity": "five"}')
        page.get_by_role("button", name="Save and replay").click()
        expect(page.locator(".problem")).to_contain_text("Expected `int`, got `str`")
        page.get_by_label("Value").fill('{\n  "number": 1,\n  "quantity": 5\n}')
        page.get_by_role("button", name="Save and replay").click()
        expect(page.locator("#summary")).to_contain_text("Nothing is left parked")
        arrived = [tuple(request.json.values()) for request in receiver.wait_for(4)]
        assert arrived == [(4, 1), (1, 5), (2, 1), (3, 1)]

    page.get_by_role("link", name="Pipelines").first.click()
    page.get_by_role("link", name="to_warehouse").click()
    expect(page.locator(".graph")).to_contain_text("4 delivered")
    expect(page.locator("tr", has_text="Replay of 1 dead letter")).to_contain_text("night")

    # A search goes on by itself, far past what one request scans.
    produce(shop.prefix + "orders", [order("needle", 5)])
    shop.command("pause", "to_warehouse")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    produce(shop.prefix + "orders", [(b"%d" % (n % 50), b"{}") for n in range(150_000)])
    page.locator(".graph .topic").click()
    page.get_by_label("Key").fill("needle")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#scan")).to_contain_text("Scanned all 150,005 offsets")
    expect(page.locator("#found tr")).to_have_count(1)

    page.goto(f"{server.url}/back-office/datastreams/pipeline/")
    server.kill()
    expect(page.locator("#stale")).to_contain_text("has not been updated since")
    assert faults == []
    assert all(url.startswith(server.url) for url in requested)


def test_replaying_twice_at_once_through_a_kill_writes_each_record_once(deploy):
    shop = deploy(SETTINGS)
    process = shop.start("run", "--only", "to-books")
    produce(shop.prefix + "orders", [order(f"k{n}", n) for n in range(300)])

    def parked(state):
        return shop.sql("SELECT id FROM datastreams_parked WHERE state = %s", [state])

    def booked():
        return sorted(shop.sql("SELECT number, quantity FROM shop_booking"))

    eventually(lambda: len(parked("dead")) == 300)
    [(edited,)] = shop.sql("SELECT id FROM datastreams_parked WHERE key = 'k7'")
    shop.command("dlt", "edit", edited, input='{"number": 7, "quantity": 70}\n').check_returncode()
    shown = json.loads(shop.command("dlt", "show", edited, "--json").stdout)
    assert shown["value"].encode() == order("k7", 7)[1]
    assert json.loads(shown["edited_value"]) == {"number": 7, "quantity": 70}

    # Each write past the 150th waits for this lock, so that the kill comes halfway.
    shop.sql(
        """
        INSERT INTO shop_opening DEFAULT VALUES;
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN PERFORM pg_advisory_xact_lock(150); RETURN NEW; END';
        CREATE TRIGGER stall BEFORE INSERT ON shop_booking
            FOR EACH ROW WHEN (NEW.id > 150) EXECUTE FUNCTION stall();
        """
    )
    with shop.connect() as gate, ThreadPoolExecutor() as pool:
        gate.execute("SELECT pg_advisory_lock(150)")
        replays = [pool.submit(shop.command, "dlt", "replay", "--all", "--json") for _ in range(2)]
        assert sum(json.loads(replay.result().stdout)["replayed"] for replay in replays) == 300
        eventually(lambda: shop.sql("SELECT last_value > 150 FROM shop_booking_id_seq")[0][0])
        process.kill()
    assert 0 < len(booked()) <= 150
    assert len(booked()) + len(parked("retrying")) == 300

    shop.start("run", "--only", "to-books")
    eventually(lambda: not parked("retrying"))
    assert booked() == [(n, 70 if n == 7 else 1) for n in range(300)]
    assert shop.command("dlt", "list", "--json").stdout.strip() == "[]"
