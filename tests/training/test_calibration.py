import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures

from demur.model.scoring.logspace import softmax
from demur.training.calibration import REJECTOR_PRIOR_VARIANCE, fit_blend, fit_rejector


def test_the_blend_tempers_a_sure_source_and_drops_a_useless_one():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(5000, 3))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    sources = {"ensemble": softmax(rng.normal(size=logits.shape)), "trees": softmax(2 * logits)}
    assert fit_blend(sources, labels, np.full(3, 1 / 3)).weights == pytest.approx(
        [0, 0.5], abs=0.04
    )


def test_the_rejector_learns_from_both_axes():
    rng = np.random.default_rng(0)
    plane = rng.random((8000, 2)) * [1, 0.25]
    risk = 1 / (1 + np.exp(20 * (plane[:, 0] - 0.4) ** 2 - 8 * plane[:, 1] + 1))
    rejector = fit_rejector(plane, rng.random(8000) < risk)
    assert np.abs(1 - rejector.safety(plane) - risk).mean() < 0.02


def test_no_errors_do_not_make_the_rejector_certain():
    rejector = fit_rejector(np.zeros((9, 2)), np.zeros(9, dtype=bool))
    assert rejector.safety(np.ones((1, 2))) == pytest.approx(0.95)


def test_a_reject_cost_moves_the_fit_to_its_own_boundary():
    """The risk is no cubic, so the plain fit puts its level of 0.1 in the wrong place."""
    rng = np.random.default_rng(0)
    plane = rng.random((40_000, 2))
    risk = np.interp(plane[:, 0], [0, 0.3, 0.55, 0.6, 1], [0.02, 0.08, 0.2, 0.9, 0.95])
    wrong = rng.random(len(risk)) < risk

    def excess(rejector):
        rejected = 1 - rejector.safety(plane) > 0.1
        return (np.where(rejected, 0.1, risk) - np.minimum(risk, 0.1)).mean()

    assert excess(fit_rejector(plane, wrong, 0.1)) < excess(fit_rejector(plane, wrong))


@pytest.mark.parametrize("cost", [0.05, 0.3, 0.8])
def test_the_weighted_rejector_still_gives_a_probability(cost):
    rng = np.random.default_rng(0)
    plane = rng.random((20_000, 2))
    risk = 1 / (1 + np.exp(3 - 4 * plane[:, 0] ** 2 - plane[:, 1]))
    rejector = fit_rejector(plane, rng.random(len(risk)) < risk, cost)
    assert np.abs(1 - rejector.safety(plane) - risk).mean() < 0.015


def test_the_weighted_boundary_balances_the_costs_of_eq_10():
    """At the optimum of a weighted log loss, the weighted residuals sum to zero."""
    rng = np.random.default_rng(0)
    plane, cost = rng.random((3000, 2)), 0.15
    wrong = rng.random(3000) < np.where(plane[:, 0] > 0.8, 0.7, 0.03)
    risk = 1 - fit_rejector(plane, wrong, cost).safety(plane)
    votes = (1 - cost) * risk / ((1 - cost) * risk + cost * (1 - risk))
    assert np.where(wrong, 1 - cost, cost) @ (wrong - votes) == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("cost", [0.1, 0.5])
def test_the_rejector_rejects_as_the_weighted_cubic_classifier_does(cost):
    rng = np.random.default_rng(0)
    plane = rng.random((1000, 2)) * [1, 0.25]
    wrong = rng.random(1000) < np.exp(-20 * (plane[:, 0] - 0.4) ** 2) * (0.3 + 2.5 * plane[:, 1])
    weights = np.where(wrong, 1 - cost, cost)
    classifier = make_pipeline(
        MinMaxScaler((-1, 1)),
        PolynomialFeatures(3, include_bias=False),
        LogisticRegression(C=REJECTOR_PRIOR_VARIANCE, tol=1e-10, max_iter=1000),
    ).fit(plane, wrong, logisticregression__sample_weight=weights / weights.mean())
    rejected = 1 - fit_rejector(plane, wrong, cost).safety(plane) > cost
    assert 0.05 < rejected.mean() < 0.95
    assert np.mean(rejected != classifier.predict(plane)) < 0.003
