import numpy as np

from tests.api.contract import assert_problem, checked
from tests.lines import limits


def test_the_map_shows_what_the_rule_of_an_estimated_policy_answers(client):
    policy = limits(0.03, guarantee="estimated")
    drawn = checked(client, client.post("/constraints/map", json=policy))
    assert client.get("/constraints").json()["revision"] == 1
    client.put("/constraints", json=policy).raise_for_status()
    cells = np.array(drawn["cells"])
    across, up = (np.linspace(each["min"], each["max"], len(cells)) for each in drawn["axes"])
    places = [(row, column) for row in range(0, len(up), 9) for column in range(0, len(up), 9)]
    items = [{"features": [across[column], up[row]]} for row, column in places]
    decisions = client.post("/predict/batch", json={"items": items}).json()["decisions"]
    mapped = [drawn["answers"][cells[place]] for place in places]
    agree = [
        (each["classes"], each["reason"]) == (sorted(decision["classes"]), decision["reason"])
        for each, decision in zip(mapped, decisions, strict=True)
    ]
    assert np.mean(agree) > 0.99  # The two solves may differ on a boundary.
    assert {each["decision"] for each in mapped} == {"label", "subset", "reject"}


def test_other_models_have_no_map(connect, mixed_bundle_dir):
    response = connect(model=mixed_bundle_dir).post("/constraints/map", json=limits(0.1))
    assert "two features" in assert_problem(response, 422, "invalid_request")["detail"]
