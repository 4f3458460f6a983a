"""Going back to an earlier model, and reading a history that learning has filled."""

from dataclasses import replace

import pytest

from demur.errors import DemurError
from demur.ledger.control.revisions import Change, add_refusal, add_revision, read_active
from demur.ledger.head import lock_head
from demur.ledger.schema import bundles
from demur.model.bundle.manifest import build_model
from demur.model.evidence import Evidence
from demur.service.models.deploying import deploy_model
from demur.service.models.shadows import place_shadow
from tests.api.contract import assert_problem, checked
from tests.lines import ROW, limits, successor, switch_model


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


@pytest.fixture(params=["command", "route"])
def go_back(request, client, database):
    """Puts the model with this id back in one of the two ways, and gives any error's code."""

    def go_back(model_id, force=False):
        if request.param == "route":
            answer = client.post(f"/models/{model_id}/restore", json={"force": force})
            return answer.json().get("code")
        try:
            deploy_model(database, model_id, force=force)
        except DemurError as error:
            return error.code
        return None

    return go_back


def test_a_former_shadow_is_no_model_to_go_back_to(go_back, client, database, model):
    place_shadow(database, untried := successor(model))
    client.delete("/shadow").raise_for_status()
    assert go_back(untried.id) == "not_found"
    assert place_shadow(database, untried.id).shadow.model == untried.id


def test_a_learned_model_comes_back_though_it_must_give_way(go_back, client, database_url, model):
    rows = model.evidence.tune
    unsure = {name: (each + 1 / 3) / 2 for name, each in rows.scores.posteriors.items()}
    blurred = replace(rows, scores=replace(rows.scores, posteriors=unsure))
    evidence = Evidence(
        model.classes,
        model.evidence.class_shares,
        blurred,
        blurred,
        out_of_fold=("tune", "certify"),
    )
    learned = build_model(model.schema, model.scorer, evidence, model.card)
    switch_model(database_url, learned)
    switch_model(database_url, model)
    constraints = [{"rate": "error", "max": 0.15}, {"rate": "review", "max": 0.2}]
    policy = {"constraints": constraints, "guarantee": "running", "audit": 0.5, "max_subset": 1}
    client.put("/constraints", json=policy).raise_for_status()
    assert go_back(learned.id) is None
    assert "cannot keep review" in client.get("/constraints").json()["result"]["warnings"][0]


def test_a_damaged_model_can_be_left_by_force(go_back, client, database, model):
    deploy_model(database, later := successor(model))
    with database.write() as connection:
        connection.execute(bundles.update().where(bundles.c.id == later.id).values(content=b"?"))
    assert go_back(model.id) == "model_mismatch"
    assert go_back(model.id, force=True) is None
    assert client.get("/model").json()["id"] == model.id
