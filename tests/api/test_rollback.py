"""Going back to an earlier model, and reading a history that learning has filled."""

from dataclasses import replace

import pytest

from demur.ledger.control.revisions import Change, add_refusal, add_revision, read_active
from demur.ledger.head import lock_head
from demur.model.bundle.manifest import build_model
from demur.service.models.deploying import deploy_model
from tests.api.contract import assert_problem, checked
from tests.lines import ROW, limits, successor


def test_an_earlier_model_comes_back_once_under_the_active_limits(connect, database, model):
    client, other = connect(), connect()
    later = deploy_model(database, successor(model)).revision
    active = client.put("/constraints", json=limits(0.2)).json()
    path, body = f"/models/{model.id}/restore", {"note": "The new one is odd."}
    stale = client.post(path, headers={"if-match": f'"{later.revision}"'})
    assert_problem(stale, 412, "stale_revision")

    headers = {"if-match": f'"{active["revision"]}"', "idempotency-key": "back"}
    made = checked(
        client, client.post(path, json=body, headers=headers), path="/models/{id}/restore"
    )
    assert (made["cause"], made["model"]) == ("deploy", model.id)
    assert made["policy"] == active["policy"] | body
    assert other.post(path, json=body, headers=headers).json() == made
    decision = other.post("/predict", json=ROW).json()
    assert (decision["model"], decision["revision"]) == (model.id, made["revision"])


def test_a_refusal_names_its_remedy_and_changes_nothing(client, database, model):
    path = f"/models/{model.id}/restore"
    assert_problem(client.post("/models/000000000000/restore"), 404, "not_found")
    assert_problem(client.post(path, json={"lern": False}), 422, "invalid_request")
    refused = assert_problem(client.post(path, json={"learn": True}), 422, "invalid_request")
    assert "does not suit" in refused["detail"]

    schema = replace(model.schema, features=model.schema.features[::-1])
    deploy_model(
        database, build_model(schema, model.scorer, model.evidence, model.card), force=True
    )
    refused = assert_problem(client.post(path), 409, "model_mismatch")
    assert refused["differences"] == ["It takes its features in another order."]
    assert client.get("/constraints").json()["revision"] == 2
    assert client.post(path, json={"force": True}).json()["model"] == model.id


@pytest.mark.parametrize(
    ("path", "member", "key"),
    [("history", "revisions", "revision"), ("refusals", "refusals", "id")],
)
def test_a_condensed_list_has_the_last_of_each_learned_run(client, database, path, member, key):
    refusal = {"code": "worse_model", "detail": "It is worse.", "conflict": []}
    for place, cause in enumerate(("put", "learn", "learn", "learn", "put", "learn", "learn")):
        with database.write() as connection:
            locked, active = lock_head(connection), read_active(connection)
            change = Change(None, cause, active.model, active.policy)
            add_refusal(connection, locked, change, refusal)
            if place:  # The line has started with one.
                add_revision(connection, locked, change, active.rule, active.result)

    def listed(**params):
        page = client.get(f"/constraints/{path}", params=params).json()
        return [each[key] for each in page[member]], page["next"]

    assert listed() == ([1, 2, 3, 4, 5, 6, 7], 7)
    assert listed(condensed=True) == ([1, 4, 5, 7], 7)
    assert listed(condensed=True, order="desc", limit=2) == ([7, 5], 5)
    assert listed(condensed=True, order="desc", after=5) == ([4, 1], 1)
    assert listed(order="desc", after=1) == ([], 1)
