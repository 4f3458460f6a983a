import sys
from copy import deepcopy
from types import SimpleNamespace

import lightgbm
import numpy as np
import pytest

from demur.errors import DemurError
from demur.model.sources.booster import load_library
from demur.model.sources.trees import Trees
from demur.training.sources.boosting import train_trees
from tests.shared import quick_fit
from tests.tables.generated import inspected_parts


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


def test_a_small_table_splits_on_its_categories():
    codes = np.random.default_rng(0).integers(8, size=380)
    x, labels = codes[:, None].astype(float), codes % 2
    train, tune = (x[:180], labels[:180]), (x[180:], labels[180:])
    trees = train_trees(train, tune, np.array([False]), 2, 0, lambda done: None)
    assert (trees.posterior(tune[0]).argmax(axis=1) == tune[1]).all()


def test_a_number_that_no_train_row_lacked_is_its_mean_and_draws_a_warning(mixed_model):
    """LightGBM itself would read it as 0. Train rows lacked `depth`, and never `width`."""
    row = {"width": 3.1, "depth": None, "shift": None, "supplier": "north"}
    scorer, encode = mixed_model.scorer, mixed_model.schema.encode
    (usual, none), (odd, [warning]) = encode(row), encode(row | {"width": None})
    assert none == [] and "'width' is missing" in warning

    as_mean, as_zero = (np.array([[width, *usual[1:]]]) for width in (scorer.scaler.center[0], 0))
    seen = scorer.evaluate(np.array([odd]))["trees"].posterior
    np.testing.assert_array_equal(seen, scorer.source(Trees).posterior(as_mean))
    assert not np.allclose(seen, scorer.source(Trees).posterior(as_zero))


def test_a_fit_without_openmp_names_the_remedy(monkeypatch):
    def absent(_path):
        raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.setitem(
        sys.modules, "demur.training.sources.boosting", None
    )  # It could not be imported.
    monkeypatch.setattr("demur.model.sources.booster.ctypes", SimpleNamespace(CDLL=absent))
    load_library.cache_clear()
    with pytest.raises(DemurError, match="libgomp1"):
        quick_fit(inspected_parts(200))
