import numpy as np
import pytest

from demur.model.sources.mixtures import Mixtures
from demur.training.sources.adaptation import adapt_mixtures

MEANS = np.array([[-3.0, 0], [-3, 3], [3, 0], [0, -6]])
CLASS_OF = np.array([0, 0, 1, 2])
MIXTURES = Mixtures(
    np.array([2, 1, 1]),
    np.full(4, 0.25),
    MEANS,
    np.tile(np.diag([1, 0.01]), (4, 1, 1)),
    np.tile(1e-4 * np.eye(2), (3, 1, 1)),
)


def rows(means, count, seed):
    """None is of the last class."""
    rng = np.random.default_rng(seed)
    components = rng.integers(3, size=count)
    return means[components] + rng.standard_normal((count, 2)) * [1, 0.1], CLASS_OF[components]


def test_components_follow_their_rows_and_an_unseen_class_follows_the_others():
    moved = MEANS + np.array([[3, 1], [2, 1], [2.5, 1], [2.5, 1]])
    points, labels = rows(moved, 900, seed=0)
    points[0] = 1e6
    adapted = adapt_mixtures(MIXTURES, (points, labels), rows(moved, 900, seed=1))
    assert adapted.means == pytest.approx(moved, abs=0.3)
    assert np.add.reduceat(adapted.weights, [0, 2, 3]) == pytest.approx([0.5, 0.25, 0.25])
    assert adapted.covariances[:, 1, 1].max() < 0.05


def test_a_few_rows_do_not_spoil_mixtures_that_still_fit():
    adapted = adapt_mixtures(MIXTURES, rows(MEANS, 5, seed=0), rows(MEANS, 500, seed=1))
    assert adapted is MIXTURES
