import numpy as np
import pytest
from scipy import stats
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from demur.model.sources.mixtures import log_mixture
from demur.training.sources.greedy_em import fit_mixture, grow, insert_component

CENTRES = np.array([[0, 0, 0], [6, 0, 0], [0, 6, 0], [6, 6, 3], [-5, 2, 5]])
FLOOR = 1e-6 * np.eye(3)


@pytest.fixture(autouse=True)
def one_thread():
    """On so few points, the peer's threads only wait for one another."""
    with threadpool_limits(1):
        yield


def planted(rows, rng):
    components = rng.choice(5, size=rows, p=[0.4, 0.25, 0.2, 0.1, 0.05])
    return CENTRES[components] + rng.normal(size=(rows, 3)) * [1.0, 0.5, 0.8]


@pytest.mark.parametrize("seed", range(3))
def test_planted_components_are_found_as_well_as_by_restarts(seed):
    rng = np.random.default_rng(seed)
    train, tune, unseen = (planted(rows, rng) for rows in (1500, 500, 3000))
    mixture = fit_mixture(train, tune, FLOOR, rng)
    peer = GaussianMixture(5, n_init=5, random_state=seed).fit(train)
    assert np.linalg.norm(mixture.means[:, None] - CENTRES, axis=2).min(axis=0).max() < 0.5
    assert log_mixture(unseen, *mixture).mean() > peer.score(unseen) - 0.01


@pytest.mark.slow  # The peer fits 120 mixtures.
def test_on_overlapping_components_the_held_out_likelihood_is_no_worse_than_by_restarts():
    """Neither is told the size. A loss counts unless the problems' own noise explains it."""
    gains = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        centres, shapes = 1.5 * rng.normal(size=(5, 3)), 0.6 * rng.normal(size=(5, 3, 3))
        components = rng.integers(5, size=4000)
        points = centres[components] + np.vecdot(shapes[components], rng.normal(size=(4000, 1, 3)))
        train, tune, unseen = np.split(points, [600, 800])
        peers = (GaussianMixture(size, n_init=3, random_state=seed) for size in range(3, 8))
        peer = max(peers, key=lambda peer: peer.fit(train).score(tune))
        mixture = fit_mixture(train, tune, FLOOR, rng)
        gains.append(log_mixture(unseen, *mixture).mean() - peer.score(unseen))
    assert np.mean(gains) > -2 * stats.sem(gains)


def test_an_insertion_keeps_the_old_components_and_gains_likelihood():
    rng = np.random.default_rng(0)
    points = planted(1000, rng)
    before = next(grow(points, FLOOR, rng))
    after = insert_component(points, before, FLOOR, rng)
    np.testing.assert_array_equal(after.means[:-1], before.means)
    assert after.weights.sum() == pytest.approx(1)
    assert log_mixture(points, *after).mean() > log_mixture(points, *before).mean()


def test_copies_of_one_point_are_one_gaussian():
    points = np.ones((100, 3))
    mixture = fit_mixture(points, points, FLOOR, np.random.default_rng(0))
    assert mixture.covariances == pytest.approx(FLOOR[None])
