"""A short run of the benchmark of cost against hindsight."""

from functools import cache

import pytest

from benchmarks.promise.hindsight import hindsight, measure
from benchmarks.promise.problems import PROBLEMS

pytestmark = pytest.mark.slow
BY_NAME = {problem.name: problem for problem in PROBLEMS}
DRAWS = 12


@cache
def costs_of(name):
    return measure(BY_NAME[name], DRAWS)


@pytest.mark.parametrize("name", ["no escape allowed", "overconfident"])
def test_no_draw_gets_an_absurd_rule_or_forecast(name):
    costs = costs_of(name)
    assert len(costs.true) >= DRAWS - 1
    assert costs.spread <= 3
    assert costs.true.max() <= 3 * hindsight(BY_NAME[name])
    assert costs.is_near.mean() >= 0.9


def test_a_limit_that_does_not_bind_changes_little():
    alone, beside = (costs_of(name).true for name in ("escapes", "escapes, review, slack error"))
    assert beside == pytest.approx(alone, rel=0.1)
