import msgspec
import pytest

from datastreams.models import Parked, Pause, history
from tests.support.kafka import produce

ADMIN = "/admin/datastreams/"
EVERY = {codename for codename, _ in history.Pipeline._meta.permissions}


@pytest.mark.parametrize(
    ("path", "needs"),
    [
        ("pipeline/", "view_console"),
        ("action/", "view_console"),
        ("parked/export/", "view_payload"),
        ("parked/?q=4111", "view_payload"),
        ("topic/{name}/0/0/", "view_payload"),
        ("parked/{id}/edit/", "view_payload"),
        ("parked/{id}/edit/", "edit_letter"),
        ("parked/replay/", "replay_letter"),
        ("parked/discard/", "discard_letter"),
        ("topic/{name}/publish/", "publish_record"),
        ("pipeline/{name}/reset/", "reset_pipeline"),
    ],
)
def test_each_page_needs_its_own_permission(park, staff, name, path, needs):
    url = ADMIN + path.format(id=park().id, name=name)
    client = staff(*EVERY - {needs})
    assert client.get(url).status_code == client.post(url).status_code == 403
    assert staff(*EVERY).get(url).status_code == 200
    client.logout()
    assert client.get(url).url.startswith("/admin/login/")


def test_pausing_needs_its_permission_and_a_post(shipping, staff):
    url = f"{ADMIN}pipeline/{shipping.name}/pause/"
    assert staff(*EVERY - {"pause_pipeline"}).post(url).status_code == 403
    assert staff("view_console", "pause_pipeline").get(url).status_code == 405
    assert not Pause.objects.exists()
    staff("view_console", "pause_pipeline").post(url)
    assert Pause.objects.get().by == "operator"


def test_one_permission_does_not_open_the_way_to_another(park, staff):
    letter = park()
    discard = staff(*EVERY).get(f"{ADMIN}parked/discard/").context["sealed"]
    client = staff(*EVERY - {"discard_letter"})
    assert client.post(f"{ADMIN}parked/replay/", {"job": discard}).status_code == 403
    assert client.post(f"{ADMIN}parked/replay/", {"job": discard + "x"}).status_code == 400
    edit = {"value": '{"number":2}', "edits": 0, "replay": ""}
    client = staff(*EVERY - {"replay_letter"})
    assert client.post(f"{ADMIN}parked/{letter.id}/edit/", edit).status_code == 403
    assert Parked.objects.values_list("state", "edits").get() == ("dead", 0)


def test_no_payload_shows_without_the_permission(park, staff, name):
    secret = "4111-1111"
    value = msgspec.json.encode({"number": 1, "note": secret})
    headers = msgspec.msgpack.encode([("card", secret.encode())])
    letter = park(secret.encode(), value, error=secret, traceback=secret, headers=headers)
    produce(name, [(secret.encode(), value)])
    for path in ("parked/", f"parked/{letter.id}/change/", f"topic/{name}/"):
        assert secret in staff(*EVERY).get(ADMIN + path).text
        page = staff(*EVERY - {"view_payload"}).get(ADMIN + path)
        assert page.status_code == 200
        assert secret not in page.text
