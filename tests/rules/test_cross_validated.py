"""Which rows test a cross-validated limit, and that it holds against known truth."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.folds.same_rows import simulate
from benchmarks.promise import populations
from benchmarks.promise.scenarios import SCENARIOS
from benchmarks.promise.simulation import most_breaks
from demur.rules.policy.policy import Policy
from demur.rules.solver import solve_policy

ERROR = {"rate": "error", "max": 0.1}
RARE = {"rate": "error", "class": "a", "max": 0.013}


def held_back(population=populations.ordinary):
    """400 rows out of fold and 700 certify rows; or 60 lots and 100."""
    return replace(population().draw(np.random.default_rng(0)), folds=5, out_of_fold=("tune",))


def solve(evidence, *constraints, guarantee):
    policy = Policy.model_validate({"constraints": list(constraints), "guarantee": guarantee})
    return solve_policy(evidence, policy, seconds=600)


@pytest.mark.parametrize(
    ("guarantees", "rows", "name"),
    [
        (("certified", "certified"), 700, "certify"),
        (("cross-validated", "estimated"), 1100, "folds"),
        (("cross-validated", "certified"), 700, "certify"),
    ],
)
def test_a_certified_limit_keeps_the_certify_rows_to_itself(guarantees, rows, name):
    review = {"rate": "review", "max": 0.6, "guarantee": guarantees[1]}
    result = solve(held_back(), ERROR, review, guarantee=guarantees[0]).result
    assert result.measured_on == name
    assert [(each.guarantee, each.rows) for each in result.constraints] == [
        (guarantee, rows) for guarantee in guarantees
    ]


def test_lots_of_the_folds_and_of_the_certify_rows_stay_apart():
    evidence = held_back(populations.in_lots)
    result = solve(evidence, ERROR | {"max": 0.2}, guarantee="cross-validated").result
    assert result.constraints[0].rows == 160


def test_a_refusal_points_to_the_folds_that_the_model_has():
    detail = solve(held_back(), RARE, guarantee="certified").detail
    assert "If every limit were cross-validated" in detail and "that would do" in detail


@pytest.mark.parametrize("name", ["error", "review"])
def test_rows_that_also_order_the_rules_keep_the_limit(name):
    [scenario] = [each for each in SCENARIOS if each.name == name]
    record = simulate(scenario, draws=30)
    assert record.issued >= 27 and record.broken <= most_breaks(30)
