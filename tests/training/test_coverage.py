import numpy as np
import pytest

from demur.model.coverage import RARE
from demur.tables.schema.features import UNSEEN
from demur.training.coverage import fit_coverage
from demur.training.sources.scaling import fit_scaler


def normal(rows=10_000, columns=3, seed=0):
    return np.random.default_rng(seed).normal(100, 1, (rows, columns))


def fitted(x, categories=()):
    """The last fifth of the rows are the tune rows."""
    train, tune = np.split(x, [len(x) * 4 // 5])
    numeric = ~np.isin(np.arange(x.shape[1]), categories)
    return fit_coverage(train, tune, numeric, fit_scaler(train))


def at_fault(coverage, row):
    return np.flatnonzero(coverage.uncovered(np.array([row], float))[0]).tolist()


@pytest.mark.parametrize(("missing", "held"), [(0, True), (1, True), (30, True), (300, False)])
def test_a_missing_number_is_covered_only_where_that_is_common(missing, held):
    x = normal()
    x[:missing, 1] = np.nan
    coverage = fitted(x)
    assert at_fault(coverage, [100, np.nan, 100]) == ([1] if held else [])
    assert at_fault(coverage, [100, 100, 100]) == []


def test_rare_gaps_in_many_columns_share_one_allowance():
    x = normal(20_000, 40)
    x[np.random.default_rng(1).random(x.shape) < 0.002] = np.nan
    coverage = fitted(x[:10_000])
    assert 0 < coverage.uncovered(x[10_000:]).any(axis=1).mean() < 2 * RARE


def test_a_new_category_and_a_missing_one_are_judged_apart():
    x = np.random.default_rng(0).integers(3, size=(2000, 3)).astype(float)
    x[::10, 0] = np.nan
    x[:100, 1], x[-25:, 1] = np.arange(3, 103), UNSEEN
    coverage = fitted(x, categories=(0, 1, 2))
    assert at_fault(coverage, [UNSEEN] * 3) == [0, 2]
    assert at_fault(coverage, [np.nan] * 3) == [1, 2]


@pytest.mark.parametrize("categories", [(2,), (0, 1, 2)])
def test_values_that_go_missing_one_by_one_may_not_all_be_missing(categories):
    x = np.random.default_rng(0).integers(3, size=(2000, 3)).astype(float)
    for column in range(3):
        x[column::10, column] = np.nan
    coverage = fitted(x, categories)
    assert at_fault(coverage, [np.nan, 1, np.nan]) == []
    assert at_fault(coverage, [np.nan, np.nan, 1]) == ([0, 1] if categories == (2,) else [])
    assert at_fault(coverage, [np.nan] * 3) == ([0, 1] if categories == (2,) else [0, 1, 2])


def test_numbers_that_often_go_missing_together_may_do_so():
    x = normal()
    x[:, 2], x[::10, :2] = 0, np.nan
    assert at_fault(fitted(x, categories=(2,)), [np.nan, np.nan, 0]) == []


@pytest.mark.parametrize("constant", [0.0, 2e-12, 0.0002, -0.6, 1e9 + 1])
def test_a_constant_takes_its_fp32_rounding_and_nothing_else(constant):
    x = normal(500)
    x[:, 0] = constant
    coverage = fitted(x)
    for same in (constant, float(np.float32(constant))):
        assert at_fault(coverage, [same, 100, 100]) == []
    for other in (constant * 1.0001 or 1e-20, constant * 0.9999 or -1e-20, np.nan):
        assert at_fault(coverage, [other, 100, 100]) == [0]


@pytest.mark.parametrize(("categories", "value"), [((), 0.0), ((), 7.0), ((0,), UNSEEN)])
def test_an_empty_column_takes_no_value(categories, value):
    x = normal(500)
    x[:, 0] = np.nan
    coverage = fitted(x, categories)
    assert at_fault(coverage, [np.nan, 100, 100]) == []
    assert at_fault(coverage, [value, 100, 100]) == [0]


def test_one_absurd_number_is_found_in_a_wide_table_whose_other_columns_have_heavy_tails():
    rng = np.random.default_rng(0)
    x = np.column_stack([normal(6000, 100), rng.lognormal(0, 1.5, (6000, 200))])
    x[7, 5] = 9.9e37
    coverage, later = fitted(x[:2000]), x[2000:]
    assert coverage.uncovered(later).any(axis=1).mean() < 2 * RARE
    for value in (0, 120):
        later[0, 5] = value
        assert at_fault(coverage, later[0]) == [5]
