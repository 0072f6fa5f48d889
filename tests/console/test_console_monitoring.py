import base64
import json
import logging
import re
from datetime import timedelta
from pathlib import Path

import pytest
from django.db.models import F
from prometheus_client.parser import text_string_to_metric_families

from datastreams.admin.charts import chart, charts
from datastreams.console import alerts, metrics
from datastreams.console.logs import JsonFormatter, LineFormatter
from datastreams.console.sampler import SLOTS, Sampler, current_slot
from datastreams.devstack.daemons import free_port
from datastreams.models import Heartbeat, Parked
from datastreams.models.history import Kind, Sample
from datastreams.signals import dead_letters, new_dead_letter_kind
from tests.console.test_console_status import beat
from tests.support.kafka import produce
from tests.support.running import running
from tests.support.services import AUTH
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]


@pytest.mark.django_db(transaction=True)
def test_metrics_need_credentials_and_hold_figures_but_no_payload(shipping, client):
    assert client.get("/metrics").status_code == 401
    login = {"Authorization": "Basic " + base64.b64encode(":".join(AUTH).encode()).decode()}

    def scrape():
        text = client.get("/metrics", headers=login).text
        assert "s3cret" not in text
        return {
            (each.name.removeprefix("datastreams_"), each.labels.get("state")): each.value
            for family in text_string_to_metric_families(text)
            for each in family.samples
            if each.labels.get("pipeline") == shipping.name
        }

    wanted = {
        ("stage_state", "running"): 1,
        ("stage_state", "down"): 0,
        ("parked_records", "dead"): 1,
        ("outputs_total", None): 1,
        ("lag_records", None): 0,
        ("expiry_seconds", None): 30 * 86_400,
    }
    with running(shipping):
        produce(shipping.name, [(b"s3cret", b"s3cret"), (b"k", b'{"number":1,"note":"s3cret"}')])
        eventually(lambda: wanted.items() <= scrape().items())
    produce(shipping.name, [(b"k", b'{"number":2}')])
    after = scrape()
    assert after["pipeline_state", "down"] == after["lag_records", None] == 1
    assert after["expiry_seconds", None] == pytest.approx(30 * 86_400 - after["lag_seconds", None])


def test_each_alert_uses_real_metrics_and_is_in_the_runbook():
    rules = (ROOT / "datastreams/console/alerts.yml").read_text()
    assert set(re.findall(r"datastreams_(\w+)", rules)) <= set(metrics.HELP)
    runbook = (ROOT / "docs/runbook.md").read_text()
    assert [name for name in re.findall(r"alert: (\w+)", rules) if name not in runbook] == []
    reference = (ROOT / "docs/monitoring.md").read_text()
    assert [name for name in metrics.HELP if f"`{name}`" not in reference] == []


def test_samples_count_bursts_once_per_slot_and_last_an_hour(db, shipping, orders):
    produce(orders.name, [(b"k", b"{}")] * 3)
    beat(f"{shipping.name}/{shipping.stages[0].name}", "a")
    sampler, slot = Sampler(), current_slot()
    sampler.sample(slot - SLOTS)
    Heartbeat.objects.update(handled=50, at=F("at") + timedelta(seconds=10))
    sampler.sample(slot)
    Sampler().sample(slot)
    assert Sample.objects.values_list("slot", "rate", "lag").get() == (slot, 5, 3)
    assert charts([shipping.name])[shipping.name]["lag"].peak == 3


def test_a_chart_breaks_where_nothing_was_recorded():
    assert chart({1: 0, 2: 10, 9: 5}, 20).line == "M0,100 1,100 2,0M8,50 9,50"


def test_a_new_kind_is_signalled_and_mailed_once_without_its_payload(park, settings, mailoutbox):
    settings.ADMINS = ["ops@example.org"]
    kinds = []

    def note(cause, **_):
        kinds.append(cause)

    def die(cause):
        letter = park(b"s3cret", b"s3cret", cause=cause, error="s3cret", traceback="s3cret")
        dead_letters.send(Parked, letters=[letter, letter])
        alerts.mail_news()

    new_dead_letter_kind.connect(note)
    for cause in ("First", "First", "Second", "Third"):
        die(cause)
    assert kinds == ["First", "Second", "Third"]
    [mail] = mailoutbox
    assert "at ship: First" in mail.body
    assert "s3cret" not in mail.subject + mail.body

    Kind.objects.update(mailed_at=F("mailed_at") - 2 * alerts.BETWEEN_MAILS)
    die("First")
    assert re.findall(r"ship: (\w+)", mailoutbox[1].body) == ["Second", "Third"]
    Kind.objects.update(seen_at=F("seen_at") - 2 * alerts.FORGOTTEN)
    die("First")
    assert kinds[3:] == ["First"]


def test_mail_that_cannot_be_sent_is_sent_later(park, settings, mailoutbox):
    settings.ADMINS, working = ["ops@example.org"], settings.MAILERS
    settings.MAILERS = {"default": {"OPTIONS": {"host": "127.0.0.1", "port": free_port()}}}
    dead_letters.send(Parked, letters=[park()])
    alerts.mail_news()
    assert mailoutbox == []
    settings.MAILERS = working
    alerts.mail_news()
    assert len(mailoutbox) == 1


@pytest.mark.parametrize("formatter", [LineFormatter, JsonFormatter])
def test_an_event_is_one_line_with_no_exception_message(formatter):
    try:
        try:
            int("s3cret")
        except ValueError as cause:
            raise KeyError("s3cret") from cause
    except KeyError as error:
        info = (KeyError, error, error.__traceback__)
    record = logging.LogRecord("app", logging.ERROR, "", 1, "a%sb", ("\n\x1b\u2028",), info)
    [line] = formatter().format(record).splitlines()
    assert all(part in line for part in ("ERROR", "KeyError", "ValueError", "no_exception_message"))
    assert "s3cret" not in line
    assert "\x1b" not in line
    if formatter is JsonFormatter:
        assert json.loads(line)["message"] == "a\n\x1b\u2028b"
