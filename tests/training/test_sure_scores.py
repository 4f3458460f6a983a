"""External scores that are far too sure of themselves, or under the wrong names."""

from functools import cache
from itertools import permutations

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import spearmanr

import demur
from demur.errors import InvalidInput
from demur.model.sources.external import TAILS
from demur.training.checks.table_warnings import find_cautions
from demur.training.fitting import FitOptions, fit_model
from demur.training.preparation import prepare_rows
from demur.training.recalibration import LabelledRows, recalibrate_model
from tests.lines import limits
from tests.tables.generated import scored_parts

NAMES = ["ok", "dent", "crack"]
SCORES = FitOptions(scores=True)


def heated(power, members=("",), dtype=np.float64):
    """The true probabilities to this power, give or take the members' noise."""
    table = scored_parts(members=members)[0]
    for member in members:
        names = [f"{name}@{member}" if member else name for name in NAMES]
        table[names] = softmax(np.log(table[names]) * power / 2.5, axis=1).astype(dtype)
    return table


@cache
def fitted(power, members):
    table = heated(power, members)
    return demur.fit(table, "label", scores=True), table


def labelled(power, members, **policy):
    model, table = fitted(power, members)
    return (model.solve(limits(0.05, **policy)).decide(table).decision == "label").mean()


@pytest.mark.parametrize("members", [("",), ("a", "b", "c")])
@pytest.mark.parametrize("criterion", [None, "prob_mean", "logit_mean", "learned"])
def test_very_sure_scores_get_about_as_many_labels_as_calibrated_ones(members, criterion):
    policy = {"criterion": criterion, "guarantee": "estimated", "max_subset": 1}
    calibrated = labelled(1, members, **policy)
    assert calibrated > 0.2
    assert labelled(60, members, **policy) > calibrated - 0.06


def test_the_order_is_kept_down_to_the_smallest_float():
    model = fit_model(heated(60), "label", SCORES)
    small = np.append(10.0 ** -np.arange(2, 320, 4), 5e-322)
    scores = model.score(np.column_stack([1 - 2 * small, small, small]), ["logit_mean"])
    assert (np.diff(scores.posteriors["blend"][:, model.classes.index("ok")]) > 0).all()
    assert (np.diff(scores.criteria["logit_mean"]) > 0).all()
    assert scores.posteriors["ensemble"][:70, 0] == pytest.approx(small[:70], rel=1e-9, abs=0)


def test_scores_that_underflow_in_32_bits_are_still_calibrated():
    def loss(table):
        return fit_model(table, "label", SCORES).card["quality"]["blend"]["log_loss"]

    assert loss(heated(30, dtype=np.float32)) < loss(heated(1)) + 0.02


@pytest.mark.parametrize("decimals", [0, 2])
def test_rounded_scores_get_no_tails(decimals):
    table = heated(1000 if decimals == 0 else 3).round(decimals)
    model = fit_model(table, "label", SCORES)
    assert TAILS not in model.files and model.scorer.calibration.blend.tails is None


def test_a_recalibration_on_very_sure_scores_keeps_their_order():
    model, table = fit_model(heated(1), "label", SCORES), heated(60)
    x, labels = table[NAMES].to_numpy(), table.label.map(model.classes.index).to_numpy()
    samples = (LabelledRows(x[start::3], labels[start::3]) for start in range(3))
    again = recalibrate_model(model, *samples, {"warnings": []})
    truth = scored_parts()[1]["ok"]
    found = again.score(x).posteriors["blend"][:, model.classes.index("ok")]
    assert TAILS in again.files and spearmanr(found, truth).statistic > 0.99


def cautions(table):
    try:
        return " ".join(find_cautions(*prepare_rows(table, "label", SCORES)))
    except InvalidInput as stop:
        return str(stop)


@pytest.mark.parametrize("order", list(permutations("abcd"))[1:])
def test_every_permutation_of_the_columns_is_named(order):
    renamed = dict(zip("abcd", order, strict=True))
    said = cautions(scored_parts(900, classes=tuple("abcd"))[0].rename(columns=renamed))
    moved = [f"'{new}' fits the class '{old}'" for old, new in renamed.items() if old != new]
    assert "seem swapped" in said and all(each in said for each in moved)
    assert said.count("fits the class") == len(moved)


def test_one_swapped_member_is_named_alone():
    table = scored_parts(600, ("a", "b"), ("ok", "bad"))[0]
    said = cautions(table.rename(columns={"ok@b": "bad@b", "bad@b": "ok@b"}))
    assert "'bad@b' fits the class 'ok'" in said and "@a" not in said


@pytest.mark.parametrize("seed", range(5))
def test_biased_or_useless_scores_do_not_seem_swapped(seed):
    table = scored_parts(600, seed=seed)[0]
    odds = table[NAMES] * [1, 1e3, 1e6]
    assert "swapped" not in cautions(table.assign(**odds.div(odds.sum(axis=1), axis=0)))
    shuffled = np.random.default_rng(seed).permutation(table.label)
    assert "swapped" not in cautions(table.assign(label=shuffled))


def test_swaps_are_judged_on_the_tune_rows_alone():
    table = scored_parts(900)[0]
    certify = prepare_rows(table, "label", SCORES)[1].certify
    table.loc[certify, ["ok", "dent"]] = table.loc[certify, ["dent", "ok"]].to_numpy()
    assert "swapped" not in cautions(table)
