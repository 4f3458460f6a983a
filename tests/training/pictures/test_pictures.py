"""Fits on drawn pictures, with a tiny encoder."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import demur
from demur.demos.pictures import write_folder
from demur.model.bundle.storage import load_bundle
from demur.pictures.encoder import Encoder, Encoding
from demur.training.pictures.describing import fit_describer
from tests.drawn import plate, write_plates
from tests.lines import limits


@pytest.fixture(autouse=True)
def cache(plates, monkeypatch):
    monkeypatch.setenv("DEMUR_CACHE", str(plates / "cache"))


def test_a_folder_is_fitted_and_new_pictures_are_decided(plates, tmp_path):
    model = demur.load(plates / "model")
    assert model.describe()["pictures"]["good"] == "ok" and model.describe()["features"] == []
    assert [each for each in model.warnings if "ok/Thumbs.db" in each] == list(model.warnings)
    for number in range(20):
        plate(number % 2, 1000 + number).save(tmp_path / f"{number:02}.bmp")
    decided = model.solve(limits(0.1)).decide(tmp_path)
    assert decided["ref"].tolist() == [f"{number:02}.bmp" for number in range(20)]
    assert (decided["label"] == ["ok", "mark"] * 10).mean() >= 0.85


def test_a_table_names_the_files_and_a_second_fit_encodes_nothing(plates, tmp_path, monkeypatch):
    files = sorted((plates / "parts").glob("*/*.png"))
    table = pd.DataFrame({"photo": files, "label": [each.parent.name for each in files]})
    table = table.assign(width=np.random.default_rng(0).random(300), press=["A", "B"] * 150)
    table.to_csv(tmp_path / "parts.csv", index=False)
    options = {"image": "photo", "encoder": plates / "tiny.onnx", "members": 1}
    with monkeypatch.context() as patch:
        patch.setattr(Encoder, "encode", lambda *_: pytest.fail("It was encoded again."))
        model = demur.fit(tmp_path / "parts.csv", "label", segments="press", **options)
    assert [each["name"] for each in model.describe()["features"]] == ["width"]
    policy = {"constraints": [{"rate": "error", "max": 0.2, "per": "press"}]}
    decided = model.solve(policy).decide(table[::30].drop(columns="label").astype({"photo": str}))
    labels = decided["label"].dropna()
    assert set(labels) == {"ok", "mark"} and labels.equals(table["label"][labels.index])

    with pytest.raises(demur.DemurError, match=r"row 2, names 'gone.png'"):
        demur.fit(table.assign(photo="gone.png"), "label", **options)
    with pytest.raises(demur.DemurError, match="`good=` must be one of"):
        demur.fit(plates / "parts", encoder=plates / "tiny.onnx", good="fine")


@pytest.mark.usefixtures("short_training")
def test_the_shots_of_one_part_stay_in_one_split_and_count_once(plates, tmp_path):
    rng = np.random.default_rng(0)
    for path in list(write_plates(tmp_path, 80).glob("*/*.png")):
        for shot in range(2):
            again = np.roll(Image.open(path), shot, 1) * rng.uniform(0.8, 1.1) + rng.normal(
                0, 3, (64, 64)
            )
            Image.fromarray(again.clip(0, 255).astype(np.uint8)).save(
                path.with_stem(f"{path.stem}-{shot}")
            )
    model = demur.fit(tmp_path, encoder=plates / "tiny.onnx", members=1)
    [parts] = re.findall(r"240 rows are copies or near-copies, of (\d+)", " ".join(model.warnings))
    assert 78 <= int(parts) <= 80, "Two plates that are much alike may count as one."
    split = model.describe()["split"]
    assert split["train"] % 3 == 0 and split["tune"] + split["certify"] == round(0.4 * int(parts))


def test_a_picture_is_never_scored_against_its_own_part():
    patches = (
        np.random.default_rng(0).standard_normal((20, 2, 2, 8)).astype(np.float32).repeat(2, 0)
    )
    rows = np.arange(40)

    def read(row):
        return Encoding(patches[row].mean(axis=(0, 1)), patches[row])

    def nearest(parts):
        return fit_describer(read, parts, rows, rows, 0, lambda _: None)[1][:, -1].min()

    assert nearest(rows) < 0.01 < 1 < nearest(rows // 2)


def test_a_damaged_picture_or_encoder_is_named(plates, tmp_path):
    parts = write_plates(tmp_path / "parts", 30)
    (tmp_path / "false.onnx").write_text("no model")
    with pytest.raises(demur.DemurError, match="no whole ONNX model"):
        demur.fit(parts, encoder=tmp_path / "false.onnx")
    shutil.copy(tmp_path / "false.onnx", parts / "ok" / "cut.png")
    with pytest.raises(demur.DemurError, match=r"cut.png: The picture is not"):
        demur.fit(parts, encoder=plates / "tiny.onnx")


@pytest.mark.slow
def test_the_default_encoder_is_fetched_by_name(tmp_path):
    demur.fit(write_folder(tmp_path / "parts", 200), image_size=112, members=2).save(
        tmp_path / "model"
    )
    model = load_bundle(tmp_path / "model")
    assert model.card["pictures"]["encoder"] == "facebook/dinov2-small"
    assert model.card["pictures"]["revision"] == "ed25f3a31f01632728cabb09d1542f84ab7b0056"
    assert model.card["quality"]["blend"]["accuracy"] > 0.75
    assert b"site-packages" not in model.files["encoder.onnx"]
