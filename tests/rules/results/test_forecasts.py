"""A forecast gives a range, and a frontier of them never rises."""

from itertools import pairwise

import numpy as np
import pytest

from demur.rules.results.forecasts import monotone
from demur.rules.solver import forecast_policy, solve_policy
from tests.rules.worlds import limit, policy_of, random_evidence


@pytest.mark.parametrize("guarantee", ["certified", "estimated"])
def test_the_range_is_narrow_and_mostly_holds_the_result(guarantee):
    policy, inside = policy_of(limit("error", 0.05), guarantee=guarantee), []
    for seed in range(10):
        evidence = random_evidence(seed)
        forecast, result = (run(evidence, policy).result for run in (forecast_policy, solve_policy))
        assert result.range is None
        for name, interval in forecast.range:
            assert interval.low < getattr(forecast, name) < interval.high < 2.5 * interval.low
            inside.append(interval.low <= getattr(result, name) <= interval.high)
    assert np.mean(inside) >= 0.8


def test_a_looser_limit_never_costs_more_and_keeps_its_own_words():
    evidence, limits = random_evidence(tune=300), np.linspace(0.3, 0.12, 19).tolist()
    policies = [policy_of(limit("error", most, "w1")) for most in limits]
    noisy = [forecast_policy(evidence, policy).result for policy in policies]
    *smooth, refused = monotone([*limits, 0.0], [*noisy, None])

    assert any(looser.cost > tighter.cost for looser, tighter in pairwise(noisy))
    assert all(looser.cost <= tighter.cost for looser, tighter in pairwise(smooth))
    assert [each.constraints[0].says for each in smooth] == [e.constraints[0].says for e in noisy]
    assert [each.constraints[0].max for each in smooth] == limits
    assert (smooth[-1], refused) == (noisy[-1], None)
