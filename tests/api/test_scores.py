"""A `--scores` model behind the service."""

import pytest

from demur.model.bundle.storage import save_bundle
from demur.training.fitting import FitOptions, fit_model
from tests.api.contract import assert_problem, checked
from tests.lines import limits
from tests.tables.generated import scored_parts


@pytest.fixture(scope="module")
def bundle_dir(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundles") / "scores"
    save_bundle(fit_model(scored_parts()[0].round(2), "label", FitOptions(scores=True)), path)
    return path


def test_probabilities_are_decided_under_a_certificate_and_logged(client):
    revision = checked(client, client.put("/constraints", json=limits(0.05)))
    assert revision["result"]["constraints"][0]["bound"] <= 0.05
    checked(client, client.post("/predict", json=client.get("/model").json()["example"]))
    features = {"crack": 1, "dent": 0, "ok": 0}
    decision = checked(client, client.post("/predict?explain=true", json={"features": features}))
    assert (decision["label"], decision["classes"]) == ("crack", ["crack"])
    absent = [name for name, value in decision["uncertainty"].items() if value is None]
    assert absent == ["model_uncertainty", "agreement", "fusion", "novelty"]
    assert decision["criteria"]["prob_variance"] is None
    assert client.get("/decisions/2").json()["features"] == features
    assert checked(client, client.post("/predict", json={"features": [0.33] * 3}))["hold"]


def test_what_the_model_lacks_and_what_is_no_probability_are_refused(client):
    for field, value in (("posterior", "mixture"), ("criterion", "fusion_beta")):
        response = client.put("/constraints", json=limits(0.05, **{field: value}))
        assert value in assert_problem(response, 422, "invalid_request", field)["detail"]
    client.put("/constraints", json=limits(0.05, criterion="learned")).raise_for_status()
    for features, field in (
        ([0.5, 0.2, 0.1], "features"),
        ([0, 0, 0], "features"),
        ([80, 10, 10], "features.ok"),
        ([0.6, 0.6, -0.2], "features.crack"),
        ([0.5, None, 0.5], "features.dent"),
    ):
        response = client.post("/predict", json={"features": features})
        assert_problem(response, 422, "invalid_request", field)
