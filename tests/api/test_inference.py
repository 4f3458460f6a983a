"""The Open Inference Protocol, as its clients write it."""

import json

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

from demur.errors import StorageUnavailable
from demur.service.keys import create_key
from tests.api.contract import checked
from tests.lines import limits
from tests.servers import forked

INFER = "/v2/models/demur/infer"
GRID = np.array([[x1, x2] for x1 in np.linspace(-3, 3, 9) for x2 in (-2, 0, 1, 40)], np.float32)


def tensor(name, data, datatype="FP64", shape=None):
    return {"name": name, "datatype": datatype, "shape": shape or np.shape(data), "data": data}


def outputs(response):
    assert response.status_code == 200, response.text
    return {each["name"]: each["data"] for each in response.json()["outputs"]}


def error_of(response, status):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/json")
    [(name, message)] = response.json().items()
    assert name == "error"
    return message


def test_tritonclient_at_its_defaults_gets_the_decisions_of_predict(bundle_dir, database_url):
    x = np.vstack([GRID, [np.nan, 0.5]]).astype(np.float32)
    with forked("serve", bundle_dir, "--db", database_url) as server:
        server.client.put("/constraints", json=limits(0.02, audit=0)).raise_for_status()
        rows = [[None if np.isnan(value) else value for value in row] for row in x.tolist()]
        batch = {"items": [{"features": row} for row in rows]}
        expected = server.client.post("/predict/batch", json=batch).json()["decisions"]
        assert {each["decision"] for each in expected} == {"label", "subset", "reject"}

        client = triton.InferenceServerClient(f"127.0.0.1:{server.port}")
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("demur") and not client.is_model_ready("other")
        classes = np.array(client.get_model_metadata("demur")["classes"])
        features = triton.InferInput("features", list(x.shape), "FP32")
        for options in ({}, {"binary_data": False}):
            result = client.infer("demur", [features.set_data_from_numpy(x, **options)])
            got = result.as_numpy
            for row, each in enumerate(expected):
                assert got("decision")[row] == each["decision"]
                assert got("label")[row] == (each["label"] or "")
                assert got("hold")[row] == each["hold"]
                assert set(classes[got("membership")[row]]) == set(each["classes"])
                assert list(got("probabilities")[row]) == list(each["probabilities"].values())
            logged = server.client.get(f"/decisions/{got('id')[-1]}").json()
            assert logged["features"] == {"x1": None, "x2": 0.5}

        narrow = triton.InferInput("features", [1, 1], "FP32").set_data_from_numpy(x[:1, :1])
        with pytest.raises(InferenceServerException, match="the model takes 2"):
            client.infer("demur", [narrow])
        client.close()


def test_data_may_be_flat_nested_or_by_column(client):
    rows = [[0.5, -1.0], [2.0, None]]
    forms = [
        [tensor("features", rows)],
        [tensor("input-0", rows)],
        [tensor("features", [0.5, -1.0, 2.0, None], shape=[2, 2])],
        [tensor("x2", [-1.0, None]), tensor("x1", [[0.5], [2.0]])],
    ]
    responses = [client.post(INFER, json={"inputs": inputs}) for inputs in forms]
    checked(client, responses[0])
    first, *others = (outputs(each)["probabilities"] for each in responses)
    assert others == [first] * 3
    one = client.post(INFER, json={"inputs": [tensor("features", rows[0])]})
    assert outputs(one)["probabilities"] == pytest.approx(first[:3], abs=1e-6)
    none = client.post(INFER, json={"inputs": [tensor("features", [], shape=[0, 2])]})
    assert [each["shape"] for each in none.json()["outputs"]][:3] == [[0], [0], [0, 3]]


def test_binary_text_gives_categories_and_refs(connect, mixed_bundle_dir):
    client = connect(model=mixed_bundle_dir)
    assert client.get("/v2/models/demur").json()["inputs"][0]["datatype"] == "BYTES"
    cells = {"features": [["3.1", "", "night", "north"]], "ref": ["Teil-ä"]}
    inputs = [
        triton.InferInput(name, list(np.shape(data)), "BYTES").set_data_from_numpy(
            np.array(data, object)
        )
        for name, data in cells.items()
    ]
    body, length = triton.InferenceServerClient.generate_request_body(
        inputs, [triton.InferRequestedOutput("id")]
    )
    headers = {"Inference-Header-Content-Length": str(length)}
    assert outputs(client.post(INFER, content=body, headers=headers)) == {"id": [1]}
    logged = client.get("/decisions/1").json()
    assert (logged["ref"], logged["features"]["shift"]) == ("Teil-ä", "night")
    assert "binary_data_size" in error_of(
        client.post(INFER, content=body[:-1], headers=headers), 422
    )
    assert "Inference-Header-Content-Length" in error_of(client.post(INFER, content=body), 422)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([tensor("features", [1, 2, 3], shape=[2, 2])], "takes 4 values, not 3"),
        ([tensor("features", [[1], [2, 3, 4]], shape=[2, 2])], "each row must be a list of 2"),
        ([tensor("features", [[1, float("inf")]])], "'x2' must be a finite number"),
        ([tensor("features", [[1, 2]], "FP128")], "inputs.0.datatype"),
        ([tensor("x1", [[1, 2]])], "one tensor named `features`"),
        ([tensor("x1", [1])], "Missing features: 'x2'"),
        ([tensor("x1", [1]), tensor("x2", [1, 2])], "one number of rows"),
        ([tensor("x1", [1]), tensor("x1", [1])], "More than one input"),
        ([tensor("features", None, shape=[1, 2])], "neither `data`"),
    ],
)
def test_a_fault_is_named_and_logs_nothing(client, inputs, words):
    assert words in error_of(client.post(INFER, content=json.dumps({"inputs": inputs})), 422)
    assert client.get("/decisions").json()["decisions"] == []


def test_limits_versions_keys_and_repeats_hold_as_on_predict(client, model, database):
    body = {"id": "lot-7", "inputs": [tensor("features", [[0, 0]])]}
    huge = {"inputs": [tensor("features", [], shape=[2**31 - 1, 2])]}
    assert "limit is 10,000" in error_of(client.post(INFER, json=huge), 413)
    assert error_of(client.post("/v2/models/other/infer", json=body), 404)
    assert model.id in error_of(client.post("/v2/models/demur/versions/1/infer", json=body), 409)
    path, key = f"/v2/models/demur/versions/{model.id}/infer", {"Idempotency-Key": "k"}
    first, again = (client.post(path, json=body, headers=key).json() for _ in range(2))
    assert first == again and (first["id"], first["model_version"]) == ("lot-7", model.id)
    assert [each["ref"] for each in client.get("/decisions").json()["decisions"]] == ["lot-7"]
    create_key(database, "line", "predict")
    assert "API key" in error_of(client.post(INFER, json=body), 401)


def test_readiness_is_in_the_status_and_the_body(client, monkeypatch):
    async def down():
        raise StorageUnavailable("The disk is full.")

    def answers():
        found = [client.get(path) for path in ("/v2/health/ready", "/v2/models/demur/ready")]
        return {(each.status_code, each.json()["ready"]) for each in found}

    assert answers() == {(200, True)}
    monkeypatch.setattr(client.app_state["line"], "ready", down)
    assert answers() == {(503, False)}


def test_an_id_a_version_and_a_final_slash_are_taken_as_the_protocol_says(client):
    request = {"inputs": [tensor("features", [[0.5, 0.5]])]}
    assert client.post(INFER, json=request | {"id": ""}).json()["id"] == ""
    assert "`id`" in error_of(client.post(INFER, json=request | {"id": "x" * 201}), 422)
    nothing = {"inputs": [tensor("features", [], shape=[0, 2])]}
    assert outputs(client.post(INFER, json=nothing))["id"] == []
    assert "other" in error_of(
        client.post("/v2/models/demur/versions/other/infer", json=nothing), 404
    )
    assert client.get("/v2/", follow_redirects=False).json() == client.get("/v2").json()
