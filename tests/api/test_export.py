import csv
import io
import json

import pytest

from demur.demos import three_classes
from demur.model.bundle.storage import save_bundle
from tests.api.contract import assert_problem
from tests.lines import ROW, switch_model


def export(client, **params):
    response = client.get("/decisions/export", params={"format": "csv", **params})
    assert response.headers["content-type"] == "text/csv; charset=utf-8"
    return list(csv.DictReader(io.StringIO(response.text, newline="")))


def test_the_export_has_every_decision_that_the_filters_pass(client):
    assert export(client) == []
    items = [{"features": [n / 100 - 3, 0.5], "ref": f"lot {n % 2}"} for n in range(600)]
    decisions = client.post("/predict/batch", json={"items": items}).json()["decisions"]
    for row, decision, item in zip(export(client), decisions, items, strict=True):
        assert (int(row["id"]), row["at"]) == (decision["id"], decision["at"])
        assert (row["label"] or None, row["hold"] == "true") == (
            decision["label"],
            decision["hold"],
        )
        assert float(row["probabilities.w2"]) == decision["probabilities"]["w2"]
        assert [float(row["x1"]), float(row["x2"])] == item["features"]
    scores = {name.removeprefix("uncertainty.") for name in row if name.startswith("uncertainty.")}
    assert scores == decision["uncertainty"].keys()
    assert [int(row["id"]) for row in export(client, ref="lot 1", after=9)] == [*range(10, 601, 2)]
    assert_problem(client.get("/decisions/export?after=601"), 409, "cursor_ahead")
    assert_problem(client.get("/decisions/export?format=pdf"), 422, "invalid_request", "format")


def test_the_export_has_the_columns_of_each_model_in_it(client, database_url, mixed_model):
    client.post("/predict", json=ROW)
    switch_model(database_url, mixed_model)
    features = mixed_model.describe()["example"]["features"] | {"serial": "=A1", "width": "-2.5"}
    client.post("/predict", json={"features": features})
    old, new = export(client)
    assert (old["x1"], old["width"], new["x1"], new["width"]) == ("0.5", "", "", "-2.5")
    assert new["serial"] == "'=A1"
    assert "x1" not in export(client, revision=2)[0]


@pytest.fixture(scope="module")
def awkward_bundle_dir(shared_fit, tmp_path_factory):
    table = three_classes.sample(600, seed=0).rename(columns={"x1": "hold", "x2": "=x2"})
    table["label"] = table["label"].map({"w1": "=1+1", "w2": "<script>", "w3": "ok"})
    path = tmp_path_factory.mktemp("bundles") / "awkward"
    save_bundle(shared_fit(table), path)
    return path


def test_text_stays_text(connect, awkward_bundle_dir):
    client = connect(model=awkward_bundle_dir)
    refs = ["=1+1", "+cmd|x", "-1+1", "@SUM(A1)", "\t=1", " =1", "<script>", 'a,"b"\r\nc', "-17"]
    grid = [[x1, x2] for x1 in (-2, 0, 2) for x2 in (-2, 0, 2)]
    items = [{"features": row, "ref": ref} for row, ref in zip(grid, refs, strict=True)]
    response = client.post("/predict/batch", json={"items": items})
    assert response.headers["content-type"] == "application/json"
    assert [decision["ref"] for decision in response.json()["decisions"]] == refs
    rows = export(client)
    assert [row["ref"] for row in rows] == [f"'{ref}" for ref in refs[:6]] + refs[6:]
    assert {"'=1+1", "<script>"} <= {row["label"] for row in rows}
    assert (rows[0]["features.hold"], rows[0]["'=x2"]) == ("-2", "-2")


def test_the_export_has_each_decisions_warnings(connect, mixed_bundle_dir, mixed_model):
    client, features = (
        connect(model=mixed_bundle_dir),
        mixed_model.describe()["example"]["features"],
    )
    items = [{"features": features}, {"features": features | {"shift": "never"}}]
    decisions = client.post("/predict/batch", json={"items": items}).json()["decisions"]
    warnings = [json.loads(row["warnings"]) for row in export(client)]
    assert warnings == [each["warnings"] for each in decisions] and "'never'" in warnings[1][0]
