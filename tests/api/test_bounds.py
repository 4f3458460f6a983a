import json
import mimetypes

import pytest

from demur.body_limits import limit_values
from demur.errors import TooLarge
from demur.rules.policy.policy import Policy
from tests.lines import ROW, limits

INFER = "/v2/models/demur/infer"
TENSOR = {"name": "features", "shape": [1, 2], "datatype": "FP64", "data": [0, 0]}


def test_bodies_past_the_bounds_are_refused(client):
    many = [0] * 1_100_000
    for path, body in (
        (INFER, {"inputs": [TENSOR], "outputs": many}),
        (INFER, {"inputs": [TENSOR | {"shape": [1, 2**30]}]}),
        ("/predict", {"features": many}),
        ("/predict/batch", {"items": [{"features": many}]}),
        ("/outcomes", {"outcomes": [{"id": 1, "class": "a" * 200_000}]}),
        ("/constraints/preview", limits(0.1, costs={"matrix": [many]})),
        ("/constraints/preview", limits(0.1, costs={"matrix": [["a"] * 200_000]})),
        ("/constraints/preview", limits(0.1, priors=dict.fromkeys(map(str, range(20_000)), 0))),
        ("/recalibrate", {"note": "a" * 200_000}),
    ):
        assert client.post(path, json=body).status_code == 413, path


def test_faults_are_not_all_collected():
    wrong = ["a"] * 1000
    document = {"constraints": wrong, "costs": {"matrix": [wrong] * 9, "confusions": wrong}}
    with pytest.raises(ValueError, match="5 validation errors"):
        Policy.model_validate(document | {"options": [[None] * 9] * 9, "priors": wrong})


def test_marks_inside_text_are_no_values():
    text = '[{,\\"' * 50
    limit_values(json.dumps([text, text + "\\"]).encode(), 3)
    with pytest.raises(TooLarge):
        limit_values(json.dumps([text + "\\", 0, 0, 0]).encode(), 3)


def test_ignored_values_have_a_limit(connect, mixed_bundle_dir):
    client = connect(model=mixed_bundle_dir)
    features = client.get("/model").json()["example"]["features"]
    assert client.post(
        "/predict", json={"features": features | {"serial": "a" * 60_000}}
    ).is_success
    refusal = client.post("/predict", json={"features": features | {"serial": "a" * 500_000}})
    assert refusal.status_code == 413
    assert "DEMUR_MAX_IGNORED_BYTES" in refusal.json()["detail"]


def test_half_a_surrogate_pair_in_a_table_is_refused(client):
    table = {"content": b"ref,x1,x2\n+2AA-,0,0\n", "headers": {"Content-Type": "text/csv"}}
    assert client.post("/predict/batch?encoding=utf-7", **table).status_code == 422


def test_a_body_may_start_with_a_byte_order_mark(client):
    assert client.post("/predict", content=json.dumps(ROW).encode("utf-8-sig")).is_success


def test_scripts_are_scripts_whatever_the_registry_says(connect, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    answer = connect().get("/static/console/main.js")
    assert answer.headers["content-type"].startswith("text/javascript")
