import numpy as np
import pytest
from scipy.stats import multivariate_normal

from demur.model.sources.mixtures import Mixtures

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


def test_missing_coordinates_are_integrated_out_of_the_posterior():
    points = np.random.default_rng(2).normal(size=(4, 4))
    missing = np.array([[0, 0, 0, 0], [0, 1, 0, 0], [1, 1, 0, 1], [1, 1, 1, 1]], dtype=bool)
    posterior, log_density = MIXTURES.evaluate(points, missing)
    for point, seen, found in zip(points[:3], ~missing, posterior, strict=False):
        a, b, c = (
            w * multivariate_normal(mean[seen], cov[seen][:, seen]).pdf(point[seen])
            for w, mean, cov in COMPONENTS
        )
        assert found == pytest.approx(np.array([a + b, c]) / (a + b + c))
    assert posterior[3] == pytest.approx([0.7, 0.3])
    assert log_density[0] == MIXTURES.evaluate(points)[1][0]


def test_draws_have_the_moments_of_the_mixture():
    draws = MIXTURES.sample(100_000, np.random.default_rng(3))
    second = sum(w * (cov + np.outer(mean, mean)) for w, mean, cov in COMPONENTS)
    assert draws.mean(axis=0) == pytest.approx(MIXTURES.weights @ MIXTURES.means, abs=0.03)
    assert draws.T @ draws / 100_000 == pytest.approx(second, abs=0.12)
