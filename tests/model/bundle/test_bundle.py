import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from demur.errors import InvalidInput
from demur.model.bundle.manifest import build_model
from demur.model.bundle.storage import load_bundle, pack_bundle, save_bundle, unpack_bundle
from demur.model.scoring.calibration import Calibration
from demur.model.scoring.scorer import Scorer
from demur.model.sources.trees import Trees

X = np.array([[3.0, 0.2, 0, 1], [4.0, np.nan, 1, np.nan]])


@pytest.fixture
def copy(bundle_dir, tmp_path):
    return Path(shutil.copytree(bundle_dir, tmp_path / "copy"))


def test_a_model_survives_both_round_trips(mixed_model, mixed_bundle_dir):
    restored = unpack_bundle(pack_bundle(load_bundle(mixed_bundle_dir)))
    assert restored.describe() == mixed_model.describe()
    blends = (each.score(X).posteriors["blend"] for each in (restored, mixed_model))
    np.testing.assert_array_equal(*blends)


def test_a_bundle_of_format_1_still_scores_as_it_did():
    """Never write this file again: it stands for the bundles that users have."""
    old = unpack_bundle((Path(__file__).parents[1] / "format_1.zip").read_bytes())
    scores = old.score(X)
    assert old.id == "a7899887af52"
    assert scores.posteriors["blend"][:, 2] == pytest.approx([0.9521, 0.203407], abs=1e-5)
    assert scores.criteria["learned"] == pytest.approx([0.977725, 0.900156], abs=1e-5)
    assert scores.novelty == pytest.approx([0.111111, 0.111111], abs=1e-5)


def test_loading_and_scoring_import_no_training_library(bundle_dir):
    script = (
        "import sys; from demur.model.bundle.storage import load_bundle;"
        "load_bundle(sys.argv[1]).score([[0, 0]]);"
        "assert not {'torch', 'pandas', 'sklearn', 'lightgbm', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, bundle_dir], check=True, timeout=60)


def test_a_change_to_any_file_is_noticed(copy):
    for file in copy.iterdir():
        content = file.read_bytes()
        file.write_bytes(content[:-9])
        with pytest.raises(InvalidInput, match=f"damaged: {file.name}"):
            load_bundle(copy)
        file.unlink()
        with pytest.raises(InvalidInput, match=file.name):
            load_bundle(copy)
        file.write_bytes(content)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"classes": ["w2", "w1", "w3"]}, "does not match its id"),
        ({"format_version": 4}, "Upgrade"),
    ],
)
def test_an_edited_or_newer_manifest_is_refused(copy, edit, cause):
    manifest = copy / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | edit))
    with pytest.raises(InvalidInput, match=cause):
        load_bundle(copy)


def test_a_damaged_archive_is_refused(model):
    with pytest.raises(InvalidInput, match="damaged"):
        unpack_bundle(pack_bundle(model)[:-100])


def test_components_can_be_replaced_or_left_out(model):
    blend = replace(model.scorer.calibration.blend, weights=np.ones(1), floors=np.zeros(1))
    trees = model.scorer.source(Trees)
    scorer = Scorer((trees,), calibration=Calibration(blend))
    other = build_model(model.schema, scorer, replace(model.evidence, draws=None), model.card)
    scores = other.score(np.zeros((1, 2)))
    assert other.id != model.id
    assert scores.posteriors["blend"] == pytest.approx(trees.posterior(np.zeros((1, 2))))
    assert (scores.criteria, scores.novelty) == ({}, None)


def test_sources_that_would_load_in_another_order_than_the_blends_are_refused(model):
    scorer = replace(model.scorer, sources=model.scorer.sources[::-1])
    with pytest.raises(ValueError, match="order"):
        build_model(model.schema, scorer, model.evidence, model.card)


def test_a_bundle_replaces_a_bundle(mixed_model, copy):
    save_bundle(mixed_model, copy)
    assert load_bundle(copy).id == mixed_model.id
    assert list(copy.parent.iterdir()) == [copy]


def test_nothing_else_is_ever_replaced(model, copy, tmp_path):
    notes = copy / "notes.txt"
    notes.write_text("mine")
    for path in (copy, notes, notes / "model", tmp_path):
        with pytest.raises(InvalidInput, match="cannot be written"):
            save_bundle(model, path)
    assert notes.read_text() == "mine"


def test_an_interrupted_write_leaves_the_earlier_bundle(model, mixed_model, copy, monkeypatch):
    rename = Path.rename

    def interrupted(source, target):
        if source.suffix == ".new":
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save_bundle(mixed_model, copy)
    assert load_bundle(copy).id == model.id
    assert list(copy.parent.iterdir()) == [copy]
