import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.model.scoring.scores import CRITERIA
from tests.api.contract import assert_problem, checked, validator
from tests.lines import ROW, limits

CSV = {"content-type": "text/csv"}
FEATURES = json.dumps(ROW["features"])


def verdict(decision):
    return decision["decision"], decision["classes"], decision["probabilities"]


def logged(client):
    return client.get("/decisions", params={"after": "latest"}).json()["next"]


def test_a_decision_is_as_documented_and_as_logged(client, model):
    decision = checked(client, client.post("/predict", json={**ROW, "ref": "part-17"}))
    assert (decision["id"], decision["revision"], decision["model"]) == (1, 1, model.id)
    stored = checked(client, client.get("/decisions/1"), path="/decisions/{id}")
    assert bool(stored.pop("why")) == (decision["decision"] != "label")
    more = {"features": ROW["features"], "outcome": None, "image": None}
    assert stored == {**decision, "ref": "part-17", **more}


def test_the_scores_are_the_models(client, model):
    decision = client.post("/predict", json=ROW).json()
    scores = model.score(np.array([[0.5, -0.25]]))
    blend, criteria = scores.posteriors["blend"][0], scores.criteria
    assert decision["probabilities"] == pytest.approx(dict(zip(model.classes, blend, strict=True)))
    assert decision["uncertainty"] == pytest.approx(
        {
            "confidence": blend.max(),
            "task_ambiguity": scores.task_ambiguity[0],
            "model_uncertainty": -criteria["mean_kl"][0],
            "agreement": criteria["disagree_beta"][0],
            "fusion": criteria["fusion_beta"][0],
            "error_probability": 1 - criteria["learned"][0],
            "novelty": scores.novelty[0],
        }
    )


def test_every_way_of_sending_a_row_gets_one_answer(client):
    decisions = [
        client.post("/predict", json=ROW).json(),
        client.post("/predict?explain=false", json=ROW).json(),
        client.post("/predict", json={"features": {"x2": -0.25, "x1": 0.5}}).json(),
        client.post("/predict", json={"features": [0.5, -0.25]}).json(),
        *client.post("/predict/batch", json={"items": [ROW]}).json()["decisions"],
        *client.post("/predict/batch", content="x2,x1\n-0.25,0.5", headers=CSV).json()["decisions"],
    ]
    assert [verdict(decision) for decision in decisions] == [verdict(decisions[0])] * 6
    assert client.get("/decisions/4").json()["features"] == ROW["features"]


def test_labels_subsets_and_rejects_are_worded_as_promised(client):
    policy = limits(0.02, guarantee="estimated", costs={"reject": 0.6})
    client.put("/constraints", json=policy).raise_for_status()
    axis = np.linspace(-3, 3, 25).tolist()
    items = [{"features": [x1, x2]} for x1 in axis for x2 in axis] + [{"features": [1e6, 1e6]}]
    decisions = checked(client, client.post("/predict/batch", json={"items": items}))["decisions"]
    assert [d["id"] for d in decisions] == list(range(1, len(items) + 1))
    assert {(d["decision"], len(d["classes"]), d["reason"]) for d in decisions} == {
        ("label", 1, None),
        ("subset", 2, None),
        ("reject", 0, "uncertain"),
        ("reject", 0, "novel"),
    }
    for d in decisions:
        assert d["label"] == (d["classes"][0] if d["decision"] == "label" else None)
        assert d["rejected"] == (d["decision"] == "reject")
        assert d["classes"] == sorted(d["classes"], key=d["probabilities"].get, reverse=True)


def test_explain_adds_every_criterion_and_the_cheapest_answers(client):
    decision = checked(client, client.post("/predict?explain=true", json=ROW))
    assert tuple(decision["criteria"]) == CRITERIA
    assert None not in decision["criteria"].values()
    best, costs = decision["options"][0], [option["cost"] for option in decision["options"]]
    assert (best["decision"], best["classes"]) == (decision["decision"], decision["classes"])
    assert costs == sorted(costs)


def test_a_policy_with_a_criterion_is_served(client):
    client.put("/constraints", json=limits(0.08, criterion="logit_mean")).raise_for_status()
    assert checked(client, client.post("/predict", json=ROW))["revision"] == 2


def test_categories_gaps_and_ignored_columns(connect, mixed_bundle_dir):
    client = connect(model=mixed_bundle_dir)
    client.put("/constraints", json={"constraints": []}).raise_for_status()
    features = checked(client, client.get("/model"))["example"]["features"]
    sent = {**features, "width": None, "supplier": "new", "serial": "A-1"}
    gap, warning = client.post("/predict", json={"features": sent}).json()["warnings"]
    assert "'width' is missing" in gap
    assert "supplier" in warning
    table = f"ref,width,depth,shift,supplier\n007,,1.5,{features['shift']},new\n"
    [decision] = client.post("/predict/batch", content=table, headers=CSV).json()["decisions"]
    assert (decision["ref"], decision["warnings"]) == ("007", [gap, warning])
    deep = json.dumps({"features": sent}).replace('"A-1"', "[" * 500 + "]" * 500)
    assert_problem(client.post("/predict", content=deep), 422, "invalid_request", "features")


@pytest.mark.parametrize("value", [1e6, 1e39, 1e308])
def test_a_row_far_outside_the_data_is_novel(client, value):
    decision = checked(client, client.post("/predict", json={"features": [value, -value]}))
    assert decision["reason"] == "novel"


def test_the_handwritten_checks_agree_with_the_documented_schema(client):
    documented = validator(client, "post", "/predict")
    bodies = [ROW, [], None, {}, {"features": None}, {"features": "x"}, {**ROW, "extra": 1}]
    bodies += [{**ROW, "ref": ref} for ref in ("a", "", 7, None, 1.5, True, ["a"])]
    bodies += [{**ROW, "model": model} for model in (None, 7)]
    bodies += [{"features": [value, 0]} for value in (1, "1.5", None, [1], {})]
    for body in bodies:
        status = client.post("/predict", content=json.dumps(body)).status_code
        assert status == (200 if documented.is_valid(body) else 422), body


def test_bad_input_is_a_422_that_names_the_field_and_logs_nothing(client):
    faults = {
        "": "body",
        "{": "body",
        "[" * 100_000: "body",
        '{"features": [NaN, 1]}': "features.0",
        '{"ref": "é", "features": {"x1": 1, "x2": -Infinity}}': "features.x2",
        "NaN": "body",
        '{"features": [1e999, 1]}': "body",
        '{"features": {"x1": 1}}': "features.x2",
        '{"features": {"x1": 1, "x2": 2, "x3": 3}}': "features.x3",
        '{"features": {"x1": "wide", "x2": 2}}': "features.x1",
        '{"features": [%s, 2]}' % ("[" * 1000 + "]" * 1000): "features",
        '{"features": [[1], 2]}': "features.x1",
        '{"features": [1]}': "features",
        '{"features": [1, 2, 3]}': "features",
        f'{{"features": {FEATURES}, "ref": "\\u0000"}}': "ref",
        f'{{"features": {FEATURES}, "ref": "\\ud800"}}': "body",
        f'{{"features": {FEATURES}, "ref": "{"a" * 201}"}}': "ref",
        f'{{"features": {FEATURES}, "refs": "a"}}': "refs",
    }
    for path in ("/predict", "/predict?explain=true"):
        for body, field in faults.items():
            assert_problem(client.post(path, content=body), 422, "invalid_request", field)
    assert logged(client) == 0


def test_a_batch_is_all_or_nothing(client):
    response = client.post("/predict/batch", json={"items": [ROW, {"features": [1]}]})
    assert_problem(response, 422, "invalid_request", "items.1.features")
    response = client.post("/predict/batch", content="x1,x2\n1,2\n3,wide\n", headers=CSV)
    assert "Row 3 " in assert_problem(response, 422, "invalid_request")["detail"]
    for table in (b"", b"\xff\xfe", b"x1,x2\n1\n", b'x1,x2\n"1,2', b"x1,x2\n1,\x00\n"):
        response = client.post("/predict/batch", content=table, headers=CSV)
        assert_problem(response, 422, "invalid_request")
    assert client.post("/predict/batch", json={"items": []}).json() == {"decisions": []}
    assert logged(client) == 0


def test_a_request_may_insist_on_a_model(client, model):
    assert client.post("/predict", json={**ROW, "model": model.id}).status_code == 200
    assert_problem(client.post("/predict", json={**ROW, "model": "old"}), 409, "model_mismatch")


def test_a_batch_past_the_limit_is_refused(connect):
    client = connect(max_batch_rows=2)
    assert client.post("/predict/batch", json={"items": [ROW] * 2}).status_code == 200
    assert_problem(client.post("/predict/batch", json={"items": [ROW] * 3}), 413, "too_large")
    for table in ("x1,x2\n" + "1,2\n" * 3, "x1,x2\n" + "1,2\n" * 10**6, "," * 10**6):
        assert_problem(client.post("/predict/batch", content=table, headers=CSV), 413, "too_large")


def test_no_answer_is_given_that_could_not_be_logged(connect, database_url):
    client = connect(db_seconds=0.2)
    with closing(Database(database_url)) as other, other.write() as stalled:
        lock_head(stalled)
        response = client.post("/predict", json=ROW)
    assert_problem(response, 503, "storage_unavailable")
    assert response.headers["retry-after"] == "1"
    assert client.post("/predict", json=ROW).json()["id"] == 1


def test_a_ref_that_cannot_be_stored_fails_its_own_caller_alone(client):
    refs = ["good", "\0", "good", "\ud800"] * 8
    bodies = [json.dumps({**ROW, "ref": ref}) for ref in refs]
    with ThreadPoolExecutor(32) as pool:
        statuses = pool.map(lambda body: client.post("/predict", content=body).status_code, bodies)
        assert list(statuses) == [200, 422] * 16
    assert logged(client) == 16


def test_features_nested_without_end_are_refused(client):
    for depth in (100, 250, 1020):
        for body in ('{"features": {"x1": %s, "x2": 1}}', '{"features": [%s, 2]}'):
            response = client.post("/predict", content=body % ("[" * depth + "]" * depth))
            assert_problem(response, 422, "invalid_request")
