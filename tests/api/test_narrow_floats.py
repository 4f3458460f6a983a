"""A float of 32 or 16 bits gets the answer of the decimal that it stands for, by every way in."""

import json
from itertools import permutations

import httpx
import numpy as np
import pandas as pd
import pytest
import tritonclient.http as triton

import demur
from demur.api.inference.tensors import restore_categories
from demur.errors import InvalidInput
from demur.model.bundle.storage import save_bundle
from demur.tables.reading.narrow_floats import widen
from demur.tables.schema.features import Feature, Schema
from demur.training.options import FitOptions
from demur.training.preparation import prepare_rows
from tests.api.test_inference import INFER, outputs
from tests.lines import limits

ROWS = pd.DataFrame({"width": [2.1, 1.9, 2.3], "nozzle": [0.6, 0.2, 0.4]})


def nozzles():
    rng = np.random.default_rng(0)
    nozzle = rng.choice([0.2, 0.4, 0.6, 1.0625], 600)
    label = np.where(nozzle == 0.6, "crack", "ok")
    return pd.DataFrame(
        {"width": rng.normal(2, 0.3, 600).round(3), "nozzle": nozzle, "label": label}
    )


@pytest.fixture(scope="module")
def bundle(shared_fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("bundles") / "nozzles"
    save_bundle(shared_fit(nozzles(), categories=("nozzle",), features=("nozzle",)), path)
    return path


def infer(client, arrays, dtype, binary=True):
    inputs = [
        triton.InferInput(name, list(x.shape), f"FP{np.finfo(dtype).bits}").set_data_from_numpy(
            x.astype(dtype), binary
        )
        for name, x in arrays.items()
    ]
    body, length = triton.InferenceServerClient.generate_request_body(inputs)
    headers = {"Inference-Header-Content-Length": str(length)} if length else {}
    return outputs(client.post(INFER, content=body, headers=headers))


def test_tensors_get_the_answer_of_fp64(connect, bundle):
    client, x = connect(model=bundle), np.vstack([ROWS, [2.0, 1.0625], [2.0, 0.7]])
    client.put("/constraints", json={"constraints": []})
    expected = infer(client, {"features": x}, np.float64)
    assert expected["label"][0] == "crack"
    assert expected["warnings"][:4] == [""] * 4 and "'0.7'" in expected["warnings"][4]
    assert list(expected)[-2:] == ["hold", "warnings"]
    for arrays in ({"features": x}, {"width": x[:, 0], "nozzle": x[:, 1]}):
        for dtype in (np.float32, np.float16):
            for binary in (True, False):
                found = infer(client, arrays, dtype, binary)
                for name in ("label", "probabilities", "warnings"):
                    assert found[name] == expected[name]
                logged = client.get(f"/decisions/{found['id'][0]}").json()
                assert logged["features"] == {"width": 2.1, "nozzle": 0.6}


def test_categories_that_a_type_cannot_tell_apart_are_refused():
    feature = Feature("gauge", "category", ("100.1", "100.12", "7.5", "none"))
    assert restore_categories([7.5, None], feature, "FP16") == [7.5, None]
    with pytest.raises(InvalidInput, match="FP64 or BYTES"):
        restore_categories([100.1], feature, "FP16")


@pytest.mark.parametrize("dtype", ["float32", "float16", "Float32", "float[pyarrow]"])
def test_tables_and_rows_get_the_answer_of_64_bits(bundle, dtype, tmp_path):
    rule, narrow = demur.load(bundle).solve(limits(0.1)), ROWS.astype(dtype)
    narrow.to_parquet(tmp_path / "rows.parquet")
    expected = rule.decide(ROWS)
    assert rule.decide(narrow).equals(expected)
    assert rule.decide(tmp_path / "rows.parquet").reset_index(drop=True).equals(expected)
    array = ROWS.to_numpy(np.float16 if dtype == "float16" else np.float32)[0]
    for row in (narrow.iloc[0], array, list(array), dict(zip(ROWS, array, strict=True))):
        assert rule.decide_one(row) == rule.decide_one([2.1, 0.6])
    assert narrow.equals(ROWS.astype(dtype))


def test_the_client_sends_the_decimals():
    sent = []

    def record(request):
        body = json.loads(request.content)
        sent.append(body.get("items", [body])[0]["features"])
        return httpx.Response(200, json={"decisions": []})

    narrow = ROWS.astype(np.float32)
    with demur.Client(transport=httpx.MockTransport(record), trust_env=False) as client:
        client.predict(narrow.iloc[0])
        client.predict_batch(narrow)
        client.predict(narrow.to_numpy()[0])
        client.predict_batch(narrow.to_numpy())
    assert sent == [{"width": 2.1, "nozzle": 0.6}] * 2 + [[2.1, 0.6]] * 2


@pytest.mark.parametrize("dtype", ["float32", "category"])
def test_a_fit_reads_the_decimals(dtype):
    table, options = nozzles(), FitOptions(categories=("nozzle",))
    narrow = table.astype({"width": "float32", "nozzle": "float32"}).astype({"nozzle": dtype})
    ours, theirs = (prepare_rows(each, "label", options)[0] for each in (narrow, table))
    assert ours.schema == theirs.schema and (ours.x == theirs.x).all()


@pytest.mark.parametrize(("known", "sent"), list(permutations([0.6, float(np.float32(0.6))])))
def test_a_category_is_found_whichever_side_went_through_32_bits(known, sent):
    schema = Schema((Feature("nozzle", "category", ("0.2", str(known))),))
    assert schema.encode([sent]) == ([1.0], [])
    assert "unseen" in schema.encode([0.6001])[1][0]


@pytest.mark.parametrize(("dtype", "bits"), [(np.float32, np.uint32), (np.float16, np.uint16)])
def test_widening_loses_nothing(dtype, bits):
    values = (
        np.random.default_rng(0).integers(np.iinfo(bits).max, size=5000, dtype=bits).view(dtype)
    )
    values = np.append(values[~np.isnan(values)], np.array([np.nan, np.inf, -np.inf], dtype))
    assert np.array_equal(widen(values).astype(dtype), values, equal_nan=True)


def test_a_whole_number_is_kept_and_an_overload_mark_is_spelt_as_declared():
    assert widen(np.float32([123456792, 9.9e37, 2e-4])).tolist() == [123456792, 9.9e37, 2e-4]
