from copy import deepcopy

import lightgbm
import numpy as np
import pytest

from demur.training.boosting import train_trees


@pytest.mark.parametrize("classes", [2, 3])
def test_the_c_api_gives_what_the_python_package_gives(classes):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=600)
    x = np.column_stack([labels + rng.normal(size=600), (labels + rng.integers(2, size=600)) % 4])
    x[::7, 0] = x[::11, 1] = np.nan
    train, tune = (x[:400], labels[:400]), (x[400:], labels[400:])
    trees = train_trees(train, tune, np.array([True, False]), classes, 0, lambda done: None)

    expected = lightgbm.Booster(model_str=trees.text).predict(x)
    posterior = deepcopy(trees).posterior(np.asfortranarray(x))
    np.testing.assert_array_equal(posterior[:, 1] if classes == 2 else posterior, expected)
    assert posterior.sum(axis=1) == pytest.approx(1)
    assert (posterior.argmax(axis=1) == labels).mean() > 0.6
