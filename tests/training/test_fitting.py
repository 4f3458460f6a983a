import numpy as np
import pandas as pd
import pytest

from demur.errors import DemurError
from demur.model.scoring.scores import CRITERIA
from demur.training import fitting
from demur.training.fitting import FitOptions, fit_model
from demur.training.preparation import prepare_rows
from tests.tables.generated import inspected_parts

pytestmark = pytest.mark.usefixtures("short_training")


def fit(table, certify=None, **options):
    model = fit_model(table, "label", FitOptions(members=2, **options), certify=certify)
    scores = model.evidence.certify.scores
    assert set(scores.criteria) == set(CRITERIA)
    assert all(
        np.isfinite(v).all() for v in (*scores.posteriors.values(), *scores.criteria.values())
    )
    return model


def apart(names, rows_each=30):
    """Class k lies near x = k."""
    index = np.repeat(range(len(names)), rows_each)
    noise = np.random.default_rng(0).normal(0, 0.05, len(index))
    return pd.DataFrame({"x": index + noise, "label": np.array(names)[index]})


def test_the_seed_decides_every_byte():
    first, again, other = (fit(inspected_parts(200), seed=seed) for seed in (1, 1, 2))
    assert first.files == again.files
    assert first.id != other.id


def test_nothing_is_fitted_on_the_certify_rows():
    table = inspected_parts(200)
    changed = table.copy()
    changed.loc[prepare_rows(table, "label")[1].certify, ["width", "supplier"]] = ["99", "west"]
    first, second = fit(table), fit(changed)
    different = {name for name in first.files if first.files[name] != second.files[name]}
    assert different == {"certify.safetensors", "manifest.json"}
    assert first.schema == second.schema


@pytest.mark.parametrize(
    "names",
    [["7", "1", "2"], [str(k) for k in range(11)], ["ok", "dent", "crack"], ["01", "1", "NA"]],
)
def test_classes_come_back_as_written_each_with_its_own_probability(names):
    model = fit(apart(names))
    posteriors = model.score(np.arange(len(names))[:, None]).posteriors
    for posterior in ("blend", "mixture"):
        assert [model.classes[k] for k in posteriors[posterior].argmax(axis=1)] == names


def test_tiny_classes_fit_with_a_warning():
    model = fit(apart(["a", "b", "few", "one"], [40, 40, 3, 1]))
    small, absent, lone = model.card["warnings"]
    assert "the only one of their class" in lone
    assert "fewer than 10 rows: 'few', 'one'" in small
    assert "no certify rows" in absent
    assert "'one'" in absent
    assert (model.evidence.class_shares > 0).all()


def test_constant_copied_empty_and_offset_features_do_no_harm():
    table = apart(["a", "b"])
    table = table.assign(
        constant=0.1,
        within=(table.label == "a") * 1.0,
        copy=table.x,
        empty=np.nan,
        offset=9999 + table.x / 1000,
    )
    model = fit(table)
    assert all(quality["accuracy"] == 1 for quality in model.card["quality"].values())
    usual, moved = model.score([[0, c, 1, 0, np.nan, 9999] for c in (0.1, 1e6)]).novelty
    assert usual < 1 == moved
    assert (model.evidence.draws.novelty > 0.99).mean() == pytest.approx(0.01, abs=0.001)


def test_fewer_rows_than_features_and_novelty_in_any_direction():
    x = np.random.default_rng(0).normal(size=(24, 80))
    x[:, 0] = 0
    model = fit(pd.DataFrame(x).assign(label=["a", "b"] * 12))
    assert model.score([np.zeros(80), 1e6 * np.eye(80)[0]]).novelty.tolist() == [0, 1]


@pytest.mark.parametrize("width", [4, 40])
def test_a_null_among_features_that_move_together_does_not_make_a_row_novel(width):
    rng = np.random.default_rng(0)
    size = rng.normal(size=(1200, 1))
    x = size + 0.03 * rng.normal(size=(1200, width))
    model = fit(pd.DataFrame(x[:800]).assign(label=size[:800, 0] > 0))
    new = x[800:].copy()
    whole = model.score(new).novelty
    new[:, 1] = np.nan
    assert (model.score(new).novelty > 0.99).mean() <= (whole > 0.99).mean() + 0.01
    new[:, 2] += 3
    assert (model.score(new).novelty == 1).all()


def test_features_that_say_nothing_give_the_class_mix():
    model = fit(pd.DataFrame({"x": 1.0, "label": ["a"] * 120 + ["b"] * 80}))
    assert model.score([[1.0]]).posteriors["blend"][0] == pytest.approx([0.6, 0.4], abs=0.02)


def test_with_no_numbers_the_blend_does_without_mixtures():
    model = fit(inspected_parts(200), ignore=("width", "depth"), resample="bootstrap")
    scores = model.score([[0, 0]])
    assert set(scores.posteriors) == {"blend", "ensemble"}
    assert scores.novelty is model.evidence.draws is None


def test_lots_and_a_certify_file_reach_the_evidence():
    table = inspected_parts(260).assign(lot=np.arange(260) // 10)
    model = fit(table[:200], certify=table[200:], group="lot")
    assert model.evidence.certify.lots.tolist() == np.repeat(range(6), 10).tolist()
    assert model.evidence.table_rows is None
    assert "lot" in model.schema.ignored


def test_without_torch_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(fitting, "find_spec", lambda name: None)
    with pytest.raises(DemurError, match=r"demur\[train\]"):
        fit(inspected_parts(200))
