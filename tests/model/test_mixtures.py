import numpy as np
import pytest
from scipy.stats import multivariate_normal

from demur.model.mixtures import Mixtures

ROOTS = np.random.default_rng(0).normal(size=(3, 4, 4))
MIXTURES = Mixtures(
    sizes=np.array([2, 1]),
    weights=np.array([0.2, 0.5, 0.3]),
    means=np.random.default_rng(1).normal(size=(3, 4)),
    covariances=ROOTS @ ROOTS.mT + np.eye(4),
    floors=np.zeros((2, 4, 4)),
)
COMPONENTS = list(zip(MIXTURES.weights, MIXTURES.means, MIXTURES.covariances, strict=True))


def test_posterior_and_density_are_bayes_rule():
    points = np.random.default_rng(2).normal(size=(30, 4))
    a, b, c = (w * multivariate_normal(mean, cov).pdf(points) for w, mean, cov in COMPONENTS)
    posterior, log_density = MIXTURES.evaluate(points)
    assert log_density == pytest.approx(np.log(a + b + c))
    assert posterior == pytest.approx(np.column_stack([a + b, c]) / (a + b + c)[:, None])


def test_draws_have_the_moments_of_the_mixture():
    draws = MIXTURES.sample(100_000, np.random.default_rng(3))
    second = sum(w * (cov + np.outer(mean, mean)) for w, mean, cov in COMPONENTS)
    assert draws.mean(axis=0) == pytest.approx(MIXTURES.weights @ MIXTURES.means, abs=0.03)
    assert draws.T @ draws / 100_000 == pytest.approx(second, abs=0.12)
