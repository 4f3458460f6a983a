import numpy as np
import pytest
from scipy.stats import binomtest

from demur.evaluation.estimates import compare_rates, estimate_rate
from demur.evaluation.losses import Losses


def shares(*flags):
    return compare_rates(*([Losses.of_share(np.asarray(each, bool))] for each in flags))


@pytest.mark.parametrize(("faults", "rows"), [(0, 30), (3, 200), (150, 400), (5, 5)])
def test_a_count_of_faults_gets_clopper_and_pearsons_interval(faults, rows):
    flags = np.arange(rows) < faults
    found, exact = shares(flags, flags).first, binomtest(faults, rows).proportion_ci()
    assert (found.value, found.rows) == (faults / rows, rows)
    assert found.interval == pytest.approx(tuple(exact), abs=0.03 * (exact.high - exact.low))
    alone = estimate_rate([Losses.of_share(flags)], np.full(rows, 0.1), 0.1)
    assert alone.interval == pytest.approx(tuple(exact))


def test_pairing_shows_a_difference_that_the_two_intervals_hide():
    first, second = np.arange(500) < 100, np.arange(500) < 85
    paired = shares(first, second)
    assert paired.first.interval[0] < paired.second.interval[1]
    assert paired.difference.value == -0.03 and paired.difference.interval[1] < 0
    low, high = shares(first, first).difference.interval
    assert low < -0.005 and high > 0.005  # Agreement so far proves no equality.


def test_the_difference_of_two_ratios_is_covered():
    """Each rule counts other rows, as for `label_error`. The true rates are 4% and 9%."""
    rng, misses = np.random.default_rng(0), 0
    for _ in range(100):
        hardness, counted = rng.random(150), rng.random((2, 150)) < [[0.5], [0.8]]
        sides = (
            [Losses((hardness < rate).astype(float), counts)]
            for rate, counts in zip((0.04, 0.09), counted, strict=True)
        )
        low, high = compare_rates(*sides).difference.interval
        misses += not low <= 0.05 <= high
        assert high - low < 0.35
    assert misses <= 5


def test_a_rate_with_no_rows_is_unknown():
    assert shares([], []).difference is None
    ones = np.ones(4)
    paired = compare_rates([Losses(ones, ones > 0)], [Losses(ones, ones < 0)])
    assert (paired.first.value, paired.second, paired.difference) == (1, None, None)


@pytest.mark.parametrize("chances", [(0.02, 0.5), (0.5, 0.02)])
def test_the_rate_is_covered_when_the_chance_of_an_audit_goes_with_the_faults(chances):
    """A tenth of the parts have 30% faults, and the others 2%."""
    rng, found = np.random.default_rng(0), []
    for _ in range(100):
        is_hard = rng.random(4000) < 0.1
        chance = np.where(is_hard, *chances) * rng.uniform(0.5, 1.5, 4000)
        faults, drawn = rng.random((2, 4000)) < [np.where(is_hard, 0.3, 0.02), chance]
        found.append(estimate_rate([Losses.of_share(faults[drawn])], chance[drawn], chance.min()))
    assert np.mean([each.value for each in found]) == pytest.approx(0.048, abs=0.005)
    assert sum(not each.interval[0] <= 0.048 <= each.interval[1] for each in found) <= 5
