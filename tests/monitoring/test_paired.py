import numpy as np
import pytest

from demur.monitoring.paired import Losses, compare, losses_of
from demur.reports.intervals import share_interval
from demur.rules.policy.policy import Policy
from demur.rules.problem.problem import compile_rates
from demur.rules.problem.stand_ins import NEW_CLASS


def shares(*flags):
    return compare(*([Losses.of_share(np.asarray(each, bool))] for each in flags))


@pytest.mark.parametrize(("faults", "rows"), [(0, 30), (3, 200), (150, 400), (5, 5)])
def test_a_count_of_faults_gets_clopper_and_pearsons_interval(faults, rows):
    flags = np.arange(rows) < faults
    found, exact = shares(flags, flags).first, share_interval(faults, rows)
    assert (found.value, found.rows) == (faults / rows, rows)
    assert found.interval == pytest.approx(tuple(exact), abs=0.03 * (exact.high - exact.low))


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
        low, high = compare(*sides).difference.interval
        misses += not low <= 0.05 <= high
        assert high - low < 0.35
    assert misses <= 5


def test_a_rate_with_no_rows_is_unknown():
    assert shares([], []).difference is None
    ones = np.ones(4)
    paired = compare([Losses(ones, ones > 0)], [Losses(ones, ones < 0)])
    assert (paired.first.value, paired.second, paired.difference) == (1, None, None)


@pytest.mark.parametrize(
    ("constraint", "charged"),
    [
        ({"rate": "error"}, [1, 1, 0]),
        ({"rate": "label_error", "as": "ok"}, [1, None, None]),
        ({"rate": "confusion", "class": "crack", "as": "ok"}, [1, None, None]),
    ],
)
def test_a_class_that_the_model_lacks_is_a_fault_for_any_label(constraint, charged):
    policy = Policy.model_validate({"constraints": [constraint | {"max": 0.1}]})
    menu, [rate] = compile_rates(policy, ["ok", "crack"])
    ok_crack_reject = menu.without_subsets(np.arange(3))
    [losses] = losses_of(rate, menu, ok_crack_reject, np.full(3, NEW_CLASS))
    assert np.where(losses.counts, losses.values, None).tolist() == charged
