"""The guarantee `cross-validated`, from the PUT to the monitor and the report."""

import re

import pytest

from demur.model.bundle.storage import save_bundle

ESCAPES = {"rate": "confusion", "class": "crack", "as": "ok", "max": 0.1}
POLICY = {"constraints": [ESCAPES], "guarantee": "cross-validated"}


@pytest.fixture
def folds_client(connect, folds_model, tmp_path):
    save_bundle(folds_model, tmp_path / "folds")
    return connect(model=tmp_path / "folds")


@pytest.mark.parametrize(
    "policy", [POLICY, {"constraints": [ESCAPES | {"guarantee": "cross-validated"}]}]
)
def test_it_is_tested_on_every_row(folds_client, folds_model, policy):
    result = folds_client.put("/constraints", json=policy).json()["result"]
    [limit] = result["constraints"]
    cracks = int((folds_model.evidence.tune.labels == 0).sum())
    assert (result["measured_on"], limit["guarantee"]) == ("folds", "cross-validated")
    assert limit["rows"] == cracks > 60 and limit["observed"] < limit["bound"] <= 0.1


def test_it_is_never_called_certified(folds_client):
    answers = [
        folds_client.put("/constraints", json=POLICY),
        folds_client.post("/predict", json={"features": {"width": 1e4, "depth": None}}),
        folds_client.get("/monitor"),
        folds_client.get("/metrics"),
        folds_client.get("/model/report"),
    ]
    for answer in answers:
        assert answer.is_success, answer.text
        assert not re.findall(r".{0,40}certifi.{0,40}", answer.text, re.IGNORECASE)
    assert all("cross-validated" in answers[index].text for index in (0, 2, 3, 4))


@pytest.mark.parametrize("rate", [ESCAPES | {"max": 0.01}, {"rate": "error", "max": 0}])
def test_nor_is_it_in_a_refusal(folds_client, rate):
    refusal = folds_client.put("/constraints", json=POLICY | {"constraints": [rate]}).json()
    assert refusal["code"] == "insufficient_data" and "certif" not in refusal["detail"]
    assert "--folds" not in refusal["detail"]


def test_a_model_with_every_row_in_a_fold_certifies_nothing(folds_client):
    answer = folds_client.put("/constraints", json={"constraints": [ESCAPES]})
    assert answer.status_code == 422 and answer.json()["field"] == "guarantee"
    assert "no row is left to certify on" in answer.json()["detail"]


def test_a_model_without_folds_refuses_it(client):
    limit = {"rate": "error", "max": 0.1, "guarantee": "cross-validated"}
    answer = client.put("/constraints", json={"constraints": [limit]})
    assert answer.status_code == 422 and answer.json()["field"] == "constraints.0.guarantee"
    assert "--folds" in answer.json()["detail"]


@pytest.mark.parametrize(("limit", "advice"), [(0.002, "would do"), (0.0001, "still too few")])
def test_a_refusal_says_what_folds_would_allow(client, limit, advice):
    policy = {"constraints": [{"rate": "error", "max": limit}]}
    detail = client.put("/constraints", json=policy).json()["detail"]
    assert "--folds" in detail and "all 3,000" in detail and advice in detail and "0.1%" in detail


@pytest.mark.parametrize("guarantee", ["certified", "cross-validated"])
def test_a_recalibration_takes_either_guarantee(folds_client, guarantee):
    body = {"policy": POLICY | {"guarantee": guarantee}}
    refusal = folds_client.post("/recalibrate", json=body).json()
    assert refusal["code"] == "insufficient_data" and refusal["audits_have"] == 0
