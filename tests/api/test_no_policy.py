"""Until somebody states a policy, every part gets its answer and is held."""

import pytest

from demur.ledger.schema import revisions
from demur.rules.policy.policy import Policy
from demur.service.models.deploying import deploy_model
from tests.inspection import audit_all, inspect, parts, send
from tests.lines import limits, successor, switch_model


@pytest.fixture
def client(connect):
    return connect(constraints=None)


def holds_all(client):
    decisions = send(client, parts(40, seed=1))
    is_holding = all(each["hold"] for each in decisions)
    assert client.get("/constraints").json()["stated"] != is_holding
    return is_holding


def test_every_part_is_answered_held_and_queued(client):
    labels = [each for each in send(client, parts(40, seed=1)) if each["label"]]
    assert len(labels) > 30
    assert {(each["hold"], each["reason"]) for each in labels} == {(True, "no_policy")}
    assert client.get("/reviews").json()["waiting"] == 40
    assert client.get("/decisions?hold=false").json()["decisions"] == []
    assert "every part is held" in client.get("/constraints").json()["notices"][0]
    assert f'demur_decisions_total{{decision="label"}} {len(labels)}' in client.get("/metrics").text


def test_an_empty_policy_that_is_sent_counts(client, database_url, model):
    client.put("/constraints", json={"constraints": []}).raise_for_status()
    assert not holds_all(client)
    switch_model(database_url, successor(model))
    assert not holds_all(client)


def test_so_does_one_in_a_file(connect, tmp_path):
    (tmp_path / "policy.json").write_text('{"constraints": []}')
    assert not holds_all(connect(constraints=tmp_path / "policy.json"))


@pytest.mark.parametrize(("own", "note"), [(None, None), ("Trial", None), (None, "New camera")])
def test_and_one_that_comes_with_a_model(client, database, model, own, note):
    deploy_model(database, successor(model), Policy(constraints=[], note=own), note=note)
    assert not holds_all(client)
    assert client.get("/constraints").json()["policy"]["note"] == (own or note)


def test_a_new_model_or_a_restore_states_nothing(client, database_url, model):
    switch_model(database_url, successor(model))
    assert holds_all(client)
    client.put("/constraints", json=limits(0.1)).raise_for_status()
    assert not holds_all(client)
    client.post("/constraints/2/restore").raise_for_status()
    assert holds_all(client)


def test_nor_does_a_policy_that_was_only_tried(client, connect, database):
    audit_all(client)  # The default share would take thousands of parts.
    with database.write() as connection:
        connection.execute(revisions.update().values(stated=False))
    client = connect()
    inspect(client, parts(300, seed=0))
    shown = client.post("/recalibrate", json={"dry_run": True}).json()
    assert shown["stated"] is False
    tried = client.post("/recalibrate", json={"dry_run": True, "policy": shown["policy"]}).json()
    assert tried["stated"] is True
    assert client.post("/recalibrate", json={}).json()["dry_run_id"] == tried["dry_run_id"]
    assert holds_all(client)
