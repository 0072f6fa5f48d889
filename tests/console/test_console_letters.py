import base64
import contextlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from django.contrib.admin.models import LogEntry
from django.core.management import CommandError
from django.db import connection

from datastreams.console import jobs
from datastreams.console.jobs import Job
from datastreams.console.letters import Selection
from datastreams.models import Parked
from datastreams.models.history import Action
from tests.support.kafka import produce
from tests.support.running import running
from tests.support.services import connect
from tests.support.waiting import eventually

LIST = "/admin/datastreams/parked/"


def states():
    return list(Parked.objects.order_by("id").values_list("state", flat=True))


def sealed(response):
    return {"job": response.context["sealed"]}


def test_list_shows_every_parked_record_but_no_discarded_one(park, command, shipping):
    assert json.loads(command("dlt", "list", "--json")) == []
    rows = [park(state=state) for state in ("dead", "held", "retrying", "discarded")]
    listed = json.loads(command("dlt", "list", "--json"))
    assert [(each["id"], each["pipeline"], each["state"], each["error"]) for each in listed] == [
        (row.id, shipping.name, row.state, row.error) for row in rows[:3]
    ]
    assert len(command("dlt", "list", "--pipeline", shipping.name).splitlines()) == 4


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["replay"], "either ids"),
        (["discard", "1", "--all"], "either ids"),
        (["show", "9" * 30], "No parked record"),
        (["list", "--pipeline", "typo"], "no pipeline named 'typo'"),
    ],
)
def test_a_vague_command_changes_nothing(park, command, arguments, complaint):
    park()
    with pytest.raises(CommandError, match=complaint):
        command("dlt", *arguments)
    assert states() == ["dead"]


def test_replay_asks_only_about_overtaken_letters(park, command):
    park(b"a"), park(b"b", overtaken=True), park(b"a", state="held")
    assert "Left 1 overtaken letter" in command("dlt", "replay", "--all")
    assert states() == ["retrying", "dead", "held"]
    command("dlt", "replay", "--all", input="y\n")
    assert states() == ["retrying", "retrying", "held"]
    assert [action.by.endswith("(command)") for action in Action.objects.all()] == [True, True]


def test_a_job_leaves_letters_that_died_after_it_was_planned(park):
    park(b"a")
    held = park(b"a", state="held")
    park(b"b")
    job = Job.plan("discard", Selection())
    later = datetime.now(UTC) + timedelta(seconds=1)
    Parked.objects.filter(id=held.id).update(state="dead", failed_at=later)
    park(b"c")
    assert not job.advance()
    assert states() == ["discarded", "dead", "discarded", "dead"]


@pytest.mark.django_db(transaction=True)
def test_a_job_that_loses_a_deadlock_tries_again(park, command):
    first, second = park(b"a"), park(b"b")
    touch = "UPDATE datastreams_parked SET announced = true WHERE id = %s"
    waiting = "SELECT FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"

    def discard():
        with contextlib.closing(connection):
            return command("dlt", "discard", "--all")

    with connect(connection.settings_dict["NAME"]) as owner, ThreadPoolExecutor() as pool:
        with owner.transaction():
            owner.execute("SET LOCAL deadlock_timeout = '1min'")
            owner.execute(touch, [second.id])
            told = pool.submit(discard)
            eventually(lambda: owner.execute(waiting).rowcount)
            owner.execute(touch, [first.id])
        assert told.result() == "Discarded 2 records.\n"


@pytest.mark.django_db(transaction=True)
def test_discarding_all_releases_what_was_held(shipping, delivered, command):
    with running(shipping):
        produce(
            shipping.name, [(b"k", b"{broken"), (b"k", b'{"number":2}'), (b"k", b'{"number":3}')]
        )
        eventually(lambda: states() == ["dead", "held", "held"])
        assert command("dlt", "discard", "--all") == "Discarded 1 record.\n"
        eventually(lambda: not states())
    assert delivered == [2, 3]


def test_a_group_is_replayed_in_chunks_after_a_question(park, root, monkeypatch):
    monkeypatch.setattr(jobs, "CHUNK", 2)
    for number in range(5):
        park(b"%d" % number)
    park(b"x", cause="KeyError at b.py:2")
    page = root.get(LIST)
    assert [(g["cause"][:3], g["count"]) for g in page.context["causes"]] == [
        ("Val", 5),
        ("Key", 1),
    ]
    link = re.search(r'href="([^"]*replay/[^"]*ValueError[^"]*)"', page.text)[1]
    page = root.get(link.replace("&amp;", "&"))
    assert states() == ["dead"] * 6
    progress = []
    while (page := root.post(f"{LIST}replay/", sealed(page))).status_code == 200:
        progress.append(page.context["job"].done)
    assert progress == [2, 4]
    assert states() == ["retrying"] * 5 + ["dead"]
    assert "5 to go" in root.get(page.url).text
    [entry] = LogEntry.objects.all()
    assert entry.user.username == "root"
    assert entry.change_message == "Replay of 5 dead letters (ValueError at a.py:1)"
    assert root.get(entry.get_admin_url()).status_code == 200


def test_the_admin_asks_before_it_replays_out_of_order_or_discards(park, root):
    letter = park(overtaken=True)
    question = root.post(f"{LIST}replay/", {"id": letter.id})
    root.post(f"{LIST}replay/", sealed(question))
    assert states() == ["dead"]
    root.post(f"{LIST}replay/", sealed(question) | {"out_of_order": "on"})
    question = root.post(f"{LIST}discard/", {"id": letter.id})
    assert states() == ["retrying"]
    root.post(f"{LIST}discard/", sealed(question))
    assert states() == ["discarded"]
    assert root.get(f"{LIST}{letter.id}/change/").status_code == 404
    assert root.get(LIST).context["rows"] == []


def test_selecting_nothing_does_not_mean_everything(park, root):
    park()
    for verb in ("replay", "discard"):
        assert f"nothing to {verb}" in root.post(f"{LIST}{verb}/").text
    assert states() == ["dead"]


def test_search_finds_keys_and_errors_and_pages_on(park, root):
    wanted = park("Zoë 100%".encode()), park(b"\xff\x00", error="Disk is 100% FULL")
    for number in range(60):
        park(b"1000-%d" % number)

    def found(**query):
        return [row for row, _ in root.get(LIST, query).context["rows"]]

    assert found(q="zoë".capitalize()) == [wanted[0]]
    assert found(q=" full ") == [wanted[1]]
    assert found(q="100%") == [wanted[1], wanted[0]]
    assert len(found(before=root.get(LIST).context["older"])) == 12
    assert root.get(LIST, {"q": "\0"}).status_code == 400


def test_an_edit_is_checked_keeps_the_original_and_loses_no_other_edit(park, root):
    letter = park(value=b'{"number": 1, "price": 1.10')
    url = f"{LIST}{letter.id}/edit/"
    assert root.get(url).context["form"].initial["value"] == '{"number": 1, "price": 1.10'
    assert "missing required field `number`" in root.post(url, {"value": "{}", "edits": 0}).text
    assert "comma in object (line 3)" in root.post(url, {"value": '{\n"a": 1,\n}', "edits": 0}).text
    root.post(url, {"value": '{\r\n "number": 1, "price": 1.10}', "edits": 0})
    assert "someone else has edited" in root.post(url, {"value": '{"number":2}', "edits": 0}).text
    letter.refresh_from_db()
    assert letter.value == b'{"number": 1, "price": 1.10'
    assert (letter.edited_value, letter.edits) == (b'{"number":1,"price":1.10}', 1)


def test_the_command_edits_from_a_file_as_editors_save_it(park, command, name):
    letter = park()
    command("dlt", "edit", "--pipeline", name, letter.id, input='\ufeff{"number": 2}\r\n')
    with pytest.raises(CommandError, match="must be UTF-8"):
        command("dlt", "edit", letter.id, input='{"number": 3}', encoding="utf-16")
    assert Parked.objects.get().edited_value == b'{"number":2}'


def test_payloads_stay_text_on_pages_in_exports_and_in_a_terminal(park, root, command):
    text = "<script>[red]\x1b[2J"
    value = msgspec.json.encode({"number": 1, "note": text})
    headers = msgspec.msgpack.encode([(text, text.encode()), ("empty", None)])
    letter = park(text.encode(), value, error=text, traceback=text, headers=headers)
    binary = park(b"b", b"\xff\x00A")
    for url in (LIST, f"{LIST}{letter.id}/change/", f"{LIST}{letter.id}/edit/"):
        page = root.get(url).text
        assert "&lt;script&gt;" in page
        assert "<script>" not in page
    assert "ff 00 41" in root.get(f"{LIST}{binary.id}/change/").text
    for output in (command("dlt", "list"), command("dlt", "show", letter.id)):
        assert "<script>[red]\\x1b[2J" in output
        assert "\x1b" not in output

    export = root.get(f"{LIST}export/")
    assert export["Content-Disposition"].startswith("attachment")
    lines = b"".join(export.streaming_content).decode()
    assert lines == command("dlt", "export")
    first, second = map(json.loads, lines.splitlines())
    assert (first["key"], first["value"].encode()) == (text, value)
    assert first["headers"] == [{"name": text, "value": text}, {"name": "empty", "value": None}]
    assert base64.b64decode(second["value_base64"]) == b"\xff\x00A"
