import numpy as np
import pytest
from scipy.stats import binom

from demur.rules.certify.betting import Strata, bet_bound
from demur.rules.certify.bounds import allowed_count, rows_needed, tightest_limit, upper_bound


def test_the_textbook_figures():
    assert (rows_needed(0.01, 0.95), rows_needed(0.05, 0.95), rows_needed(0, 0.95)) == (
        299,
        59,
        None,
    )
    assert tightest_limit(59, 0.95) <= 0.05 < tightest_limit(58, 0.95)
    assert tightest_limit(0, 0.95) == 1


@pytest.mark.parametrize(("count", "rows"), [(0, 10), (1, 49), (30, 1000)])
def test_the_bound_is_where_the_count_becomes_unlikely(count, rows):
    bound = upper_bound(count, rows, 0.95)
    assert binom.cdf(count, rows, bound) == pytest.approx(0.05)
    assert allowed_count(rows, bound + 1e-9, 0.95) == count
    assert allowed_count(rows, bound - 1e-9, 0.95) == count - 1


@pytest.mark.parametrize("pilot_rate", [0.0, 0.05, 0.5])
def test_the_betting_bound_holds_whatever_the_pilot(pilot_rate):
    """P(a) − ½·P(b) on two strata, with a pilot that may mislead."""
    rng = np.random.default_rng(0)

    def sample(sizes, rates):
        stratum = np.repeat([0, 1], sizes)
        events = rng.random(len(stratum)) < np.array(rates)[stratum]
        return Strata(events * np.array([1, -0.5])[stratum], stratum, np.array([1.0, 0.0]))

    pilot = sample([100, 100], [pilot_rate, pilot_rate])
    bounds = np.array([bet_bound(sample([150, 400], [0.05, 0.1]), pilot, 0.2) for _ in range(500)])
    assert (bounds < 0).mean() <= 0.2
    assert np.median(bounds) < 0.12


def test_a_stratum_with_no_rows_is_taken_at_its_worst():
    sample = Strata(np.zeros(1000), np.zeros(1000, np.int64), np.array([0.7, 0.3]))
    assert 0.3 < bet_bound(sample, sample, 0.05) < 0.31
