"""A fit with folds: who learns from which rows, and who scores them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from demur.demos import inspection
from demur.errors import InvalidInput
from demur.model.bundle.storage import load_bundle, pack_bundle, save_bundle, unpack_bundle
from demur.model.scoring.scorer import pick_folds
from demur.tables.schema.features import UNSEEN
from demur.training import fitting
from demur.training.checks.table_warnings import find_cautions
from demur.training.fitting import FitOptions, fit_model
from demur.training.preparation import prepare_rows
from demur.training.recalibration import LabelledRows, recalibrate_model
from demur.training.splits.folding import with_unseen_categories

pytestmark = pytest.mark.usefixtures("short_training")
PARTS = inspection.sample(300).drop(columns="serial")


def prepare(table, **options):
    return prepare_rows(table, "label", FitOptions(**{"folds": 4} | options))


def new_rows(count, seed=5):
    table = inspection.sample(count, seed)
    labels = np.searchsorted(["crack", "dent", "ok"], table["label"])
    return LabelledRows(table[["width", "depth"]].to_numpy(), labels)


def test_each_row_is_in_one_fold_and_each_class_is_spread_evenly():
    rows, split = prepare(PARTS)
    assert sorted(split.out_of_fold) == list(range(300)) and not len(split.certify)
    for fold in split.folds:
        assert fold.kept.tolist() == list(range(300))
    counts = np.array([np.bincount(rows.labels[fold.certify]) for fold in split.folds])
    assert np.ptp(counts, axis=0).max() <= 1


def test_a_lot_stays_whole():
    rows, split = prepare(PARTS.assign(lot=np.arange(300) // 7), group="lot", split=(75, 25))
    assert len(split.certify) and len(split.certify) + len(split.out_of_fold) == 300
    for fold in split.folds:
        lots = [set(rows.lots[own]) for own in (fold.train, fold.tune, fold.certify, split.certify)]
        assert sum(map(len, lots)) == len(set().union(*lots)) == 43


def test_a_class_in_one_lot_trains_every_model_and_is_warned_of():
    table = PARTS.assign(lot=np.arange(300) // 5)
    table.loc[:1, "label"] = "rust"
    rows, split = prepare(table, group="lot")
    assert all(set(range(5)) <= set(fold.train) for fold in split.folds)
    assert "Classes with no row in a fold: 'rust'" in " ".join(find_cautions(rows, split))


def test_a_copy_is_in_no_second_fold():
    _, split = prepare(pd.concat([PARTS, PARTS], ignore_index=True))
    assert sorted(split.out_of_fold % 300) == list(range(300))


def test_a_category_of_one_fold_is_new_to_its_model():
    rows, split = prepare(
        PARTS.assign(maker=["rare"] + ["north", "south", "west"] * 99 + ["west"] * 2)
    )
    [fold] = [fold for fold in split.folds if 0 in fold.certify]
    makers = with_unseen_categories(rows, fold.certify, fold.fitted)[:, 2]
    assert np.array_equal(makers[:1], [UNSEEN], equal_nan=True)
    assert np.array_equal(makers[1:], rows.x[fold.certify[1:], 2])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"folds": 1}, "--folds must be from 2 to 20"),
        ({"folds": 2.5}, "--folds must be from 2 to 20"),
        ({"split": (60, 15, 25)}, "the folds and certify"),
        ({"group": "lot"}, "3 lots of 3 classes are too few for 4 folds"),
    ],
)
def test_folds_that_cannot_be_had_are_refused(options, cause):
    with pytest.raises(InvalidInput, match=cause):
        prepare(PARTS.assign(lot=np.arange(300) % 3), **options)


def test_nothing_of_a_folds_model_depends_on_the_folds_rows(monkeypatch):
    options = FitOptions(folds=2, members=2)
    rows, split = prepare_rows(PARTS, "label", options)
    fold, x, labels = split.folds[0].certify, rows.x.copy(), rows.labels.copy()
    x[fold], labels[fold] = 3 * x[fold], labels[fold[::-1]]
    first = fit_model(PARTS, "label", options)
    changed = replace(rows, x=x, labels=labels)
    monkeypatch.setattr(fitting, "prepare_rows", lambda *_, **__: (changed, split))
    second = fit_model(PARTS, "label", options)

    def own(model, prefix):
        return {name: data for name, data in model.files.items() if name.startswith(prefix)}

    assert "fold1.blend.safetensors" in own(first, "fold1.")
    assert own(first, "fold1.") == own(second, "fold1.")
    assert own(first, "fold2.") != own(second, "fold2.")
    scored = first.scorer.folds[0].score(rows.x[fold]).posteriors["blend"]
    kept = first.evidence.tune.scores.posteriors["blend"][: len(fold)]
    np.testing.assert_allclose(kept, scored, atol=1e-6)


def test_held_back_rows_have_no_part_in_the_models_or_the_folds():
    options = FitOptions(folds=2, members=2, split=(75, 25))
    changed = PARTS.copy()
    changed.loc[prepare_rows(PARTS, "label", options)[1].certify, "width"] *= 2
    first, second = (fit_model(table, "label", options) for table in (PARTS, changed))
    differ = {name for name in first.files if first.files[name] != second.files[name]}
    assert differ == {"manifest.json", "certify.safetensors"}
    assert first.evidence.guarantees == ("certified", "cross-validated")
    assert len(first.evidence.cross_validated.certify.labels) == 300


def test_another_models_scores_are_calibrated_out_of_fold():
    rng = np.random.default_rng(0)
    bad = rng.random(200)
    table = pd.DataFrame({"bad": bad, "ok": 1 - bad})
    table["label"] = np.where(rng.random(200) < bad, "bad", "ok")
    model = fit_model(table, "label", FitOptions(folds=3, scores=True))
    assert len(model.evidence.certify.labels) == 200 and model.schema.members
    assert len({model.files[f"fold{fold}.blend.safetensors"] for fold in (1, 2, 3)}) == 3


def test_a_new_row_is_scored_by_one_folds_model_whatever_its_batch(folds_model):
    x = new_rows(900).x
    picks, scores = pick_folds(x, 3), folds_model.score(x)
    assert np.bincount(picks).min() > 250
    for pick, fold in enumerate(folds_model.scorer.folds):
        own = fold.score(x[picks == pick])
        np.testing.assert_array_equal(
            scores.posteriors["blend"][picks == pick], own.posteriors["blend"]
        )
        np.testing.assert_array_equal(scores.novelty[picks == pick], own.novelty)
    alone = folds_model.score(x[7:8]).posteriors["blend"]
    np.testing.assert_allclose(alone, scores.posteriors["blend"][7:8], atol=1e-4)


def test_the_pick_ignores_how_a_value_was_written():
    x = new_rows(200).x
    assert np.array_equal(pick_folds(x, 5), pick_folds(x.astype(np.float32).astype(float), 5))
    odd = np.array([[0.0, np.nan, 1e300], [-0.0, -np.nan, 1e300]])
    assert len(set(pick_folds(odd, 20))) == 1


def test_a_bundle_with_folds_is_saved_over_another_and_read_back(folds_model, tmp_path):
    for _ in range(2):
        save_bundle(folds_model, tmp_path / "model")
    for copy in (load_bundle(tmp_path / "model"), unpack_bundle(pack_bundle(folds_model))):
        assert copy.id == folds_model.id and len(copy.scorer.folds) == 3
        assert copy.describe()["guarantees"] == ["cross-validated"]


def test_a_recalibration_keeps_the_folds_and_can_certify(folds_model):
    samples = new_rows(100, 1), new_rows(100, 2), new_rows(200, 3)
    model = recalibrate_model(folds_model, *samples, {"warnings": []})
    assert model.evidence.guarantees == ("certified", "cross-validated")
    assert len(model.evidence.cross_validated.certify.labels) == 200  # Not the tune rows too.
    for name in (f"fold{fold}.blend.safetensors" for fold in (1, 2, 3)):
        assert model.files[name] != folds_model.files[name]
