import numpy as np
import pytest

from demur.model.logspace import softmax
from demur.training.calibration import fit_blend, fit_rejector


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
