"""Pictures over HTTP, on a line of tables and on one of pictures."""

import base64
import json

import numpy as np
import pytest

from demur.ledger.log.pruning import prune_pictures, prune_through
from demur.ledger.schema import files
from demur.model.bundle.storage import load_bundle
from demur.service.log.replay import Replayer
from tests.api.contract import assert_problem, checked, client_of
from tests.drawn import plate, saved
from tests.inspection import audit_all
from tests.lines import ROW, limits

TIFF = saved(plate(True, 500), "TIFF")


def encoded(content):
    return base64.b64encode(content).decode()


def kept(client):
    logged = client.get("/decisions").json()["decisions"]
    return [client.get(f"/decisions/{each['id']}/image").status_code == 200 for each in logged]


def test_any_line_keeps_the_pictures_of_held_parts(connect):
    client, other = connect(), connect()
    client.put("/constraints", json=limits(0.1, audit=0)).raise_for_status()
    clear, novel = ({"features": {"x1": x1, "x2": 0}, "image": encoded(TIFF)} for x1 in (-1, 99))
    answers = client.post("/predict/batch", json={"items": [clear, novel]}).json()["decisions"]
    assert kept(other) == [each["hold"] for each in answers] == [False, True]

    sent = other.get("/decisions/2/image")
    assert (sent.content, sent.headers["content-type"]) == (TIFF, "image/tiff")
    assert sent.headers["x-content-type-options"] == "nosniff"
    assert other.get("/decisions/2/image/view").content.startswith(b"\x89PNG")
    assert (
        checked(other, other.get("/decisions/2"), path="/decisions/{id}")["image"]["heat"] is None
    )
    assert len(other.get("/decisions").text + other.get("/decisions/export").text) < len(TIFF)

    connect(keep_images="all").post("/predict", json=clear).raise_for_status()
    connect(keep_images="none").post("/predict", json=novel).raise_for_status()
    assert kept(client)[2:] == [True, False]


def test_a_form_is_read_as_json_is_and_a_repeat_logs_nothing(client):
    audit_all(client)
    form = {"features": json.dumps(ROW["features"]), "ref": "007", "context.press": "A"}
    request = {
        "data": form,
        "files": {"image": ("a.tif", TIFF)},
        "headers": {"Idempotency-Key": "a"},
    }
    first, again = (client.post("/predict", **request).json() for _ in range(2))
    assert first == again and (first["ref"], first["context"]) == ("007", {"press": "A"})
    assert client_of(client).image(1) == TIFF
    assert "why" in client.post("/predict?explain=true", data=form, files=request["files"]).json()
    unnamed = [("image", (None, TIFF)), ("features", (None, form["features"]))]
    assert client_of(client).image(client.post("/predict", files=unnamed).json()["id"]) == TIFF
    cut = {"content": b"--x\r\nContent-Disposition: form-data; name=ref\r\n\r\n7"}
    response = client.post(
        "/predict", headers={"content-type": "multipart/form-data; boundary=x"}, **cut
    )
    assert_problem(response, 422, "invalid_request", "body")


def test_a_bad_picture_logs_no_part_of_its_batch(connect):
    client = connect(max_image_pixels=64 * 64, max_image_bytes=10_000)
    for image, status, code in (
        (encoded(TIFF[:-900]), 422, "invalid_request"),
        (encoded(b"<script>alert(1)</script>"), 422, "invalid_request"),
        ("not base64!", 422, "invalid_request"),
        (encoded(saved(plate(True, 0).resize((65, 64)))), 413, "too_large"),
        (encoded(TIFF + bytes(10_000)), 413, "too_large"),
    ):
        response = client.post("/predict/batch", json={"items": [ROW, ROW | {"image": image}]})
        assert_problem(response, status, code, "items.1.image")
    assert kept(client) == []


def test_pictures_have_their_own_retention_and_serve_as_references(client, database):
    audit_all(client)
    api = client_of(client)
    api.predict_batch([ROW["features"]] * 3, images=[TIFF] * 3)
    for truth in ("w1", "w2"):
        api.record_outcomes({2: truth})
    references = checked(client, client.get("/reviews/references"))["references"]
    assert {name: [each["decision"] for each in found] for name, found in references.items()} == {
        "w2": [2]
    }
    assert prune_pictures(database, 3, spare_waiting=True) == 1
    assert kept(client) == [True, False, True]
    prune_through(database, 1)
    assert_problem(client.get("/decisions/1/image"), 404, "not_found")


@pytest.fixture
def seeing(connect, plates):
    return connect(model=plates / "model")


def test_a_model_of_pictures_decides_them_and_shows_where_to_look(seeing, database):
    audit_all(seeing)
    api = client_of(seeing)
    assert api.predict(image=TIFF)["label"] == "mark"
    assert api.predict(image=saved(plate(False, 501), "BMP"))["label"] == "ok"
    heat = np.array(seeing.get("/decisions/1").json()["image"]["heat"])
    assert np.unravel_index(heat.argmax(), heat.shape) == (1, 2)
    assert not Replayer(database).replay(1).differences
    assert_problem(seeing.post("/predict", json={"features": {}}), 422, "invalid_request", "image")
    assert set(seeing.get("/reviews/references").json()["references"]) == {"mark", "ok"}

    assert [each["name"] for each in seeing.get("/v2/models/demur").json()["inputs"]] == ["image"]
    element = len(TIFF).to_bytes(4, "little") + TIFF
    tensor = {"name": "image", "shape": [1], "datatype": "BYTES"}
    header = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": len(element)}}]})
    binary = {
        "content": header.encode() + element,
        "headers": {"Inference-Header-Content-Length": str(len(header))},
    }
    for sent in (binary, {"json": {"inputs": [tensor | {"data": [encoded(TIFF)]}]}}):
        outputs = seeing.post("/v2/models/demur/infer", **sent).json()["outputs"]
        assert {each["name"]: each["data"] for each in outputs}["label"] == ["mark"]


@pytest.mark.slow
def test_later_models_keep_the_one_encoder(seeing, database, plates):
    audit_all(seeing, 0.2)
    api = client_of(seeing)
    made = api.predict_batch(images=[saved(plate(n % 2, 1000 + n)) for n in range(240)])
    api.record_outcomes({each["id"]: ("ok", "mark")[n % 2] for n, each in enumerate(made)})
    models = {api.recalibrate(retrain=retrain)["model"] for retrain in (False, True)}
    decision = api.predict(image=TIFF)
    assert decision["label"] == "mark" and decision["model"] in models and len(models) == 2
    encoder = json.loads(load_bundle(plates / "model").files["manifest.json"])["files"][
        "encoder.onnx"
    ]
    with database.read() as connection:
        assert [row.digest for row in connection.execute(files.select())].count(encoder) == 1
    assert 'id="pictures"' in seeing.get("/model/report").text
