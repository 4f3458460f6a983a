"""A server that lacks an extra says so, wherever somebody might look."""

import base64
import sys

import pytest

from demur.errors import MissingExtra
from demur.ledger.head import read_head
from demur.model.bundle.storage import load_bundle
from demur.service import extras
from demur.service.models.deploying import deploy_model
from demur.service.startup import prepare
from demur.service.webhooks import delivery
from demur.service.webhooks.registry import add_webhook, describe_webhooks
from demur.settings import Settings
from tests.api.contract import assert_problem
from tests.drawn import plate, saved
from tests.lines import switch_model
from tests.servers import free_port, wait_until


@pytest.fixture
def uninstall(monkeypatch):
    monkeypatch.setattr(extras, "_LOOK_SECONDS", 0.05)
    monkeypatch.setattr(delivery, "_LOOK_SECONDS", 0.05)
    monkeypatch.setattr("demur.model.vision._encoders", {})
    return lambda module: monkeypatch.setitem(sys.modules, module, None)


def opened(client, kind):
    alarms = client.get("/alarms?open=true").json()["alarms"]
    return [each["detail"] for each in alarms if each["kind"] == kind]


def test_a_model_of_pictures_needs_its_extra(connect, database, database_url, plates, uninstall):
    uninstall("onnxruntime")
    model, remedy = load_bundle(plates / "model"), r"demur\[images\]"
    with pytest.raises(MissingExtra, match=remedy):
        prepare(Settings(db=database_url, model=plates / "model"))
    client = connect()
    first = client.get("/readyz").json()["model"]
    with pytest.raises(MissingExtra, match=remedy):
        deploy_model(database, model, force=True)
    with database.read() as connection:
        assert read_head(connection).revision == 1

    switch_model(database_url, model)  # As from a machine that has the extra.
    assert_problem(client.get("/readyz"), 503, "missing_extra")
    picture = base64.b64encode(saved(plate(True, 0))).decode()
    assert_problem(client.post("/predict", json={"image": picture}), 503, "missing_extra")
    [alarm] = wait_until(lambda: opened(client, "extra"))
    assert "demur[images]" in alarm
    with pytest.raises(MissingExtra, match=remedy):
        prepare(Settings(db=database_url))

    assert client.post(f"/models/{first}/restore", json={"force": True}).is_success
    again = client.post(f"/models/{model.id}/restore", json={"force": True})
    assert_problem(again, 503, "missing_extra")
    assert client.get("/readyz").json()["model"] == first


def test_a_broker_that_no_server_can_send_to_is_named(connect, database, database_url, uninstall):
    add_webhook(database, "bus", f"mqtt://127.0.0.1:{free_port()}", ["alarm"])
    uninstall("paho")
    client = connect()
    [notice] = wait_until(lambda: client.get("/readyz").raise_for_status().json().get("notices"))
    assert "bus" in notice and notice in prepare(Settings(db=database_url)).notices
    [alarm] = wait_until(lambda: opened(client, "webhook"))
    assert all(
        "demur[mqtt]" in each for each in (notice, alarm, describe_webhooks(database)[0][-1])
    )
