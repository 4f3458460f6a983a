from dataclasses import replace

import numpy as np
import pytest

from demur.rules import solver
from demur.rules.certify.tightest_limits import tightest_limits
from demur.rules.results.results import Refusal, Solution
from demur.rules.solver import forecast_policy, solve_policy
from tests.rules.worlds import evidence_of, held_out, limit, policy_of, random_evidence, solve

OPPOSED = policy_of(limit("error", 0.02), limit("review", 0.1))


@pytest.mark.parametrize("seed", range(3))
def test_a_label_error_far_out_of_reach_is_offered_one_near_the_model_s_own(seed):
    evidence = random_evidence(seed, classes=4, tune=400, certify=600, sharpness=1.2)
    [free] = solve(evidence, limit("label_error", 1, said="w1")).result.constraints
    nearest = solve(evidence, limit("label_error", 0.02, said="w1")).nearest

    # On some 150 labels, the bound and two standard errors come to 0.2.
    assert nearest.constraints[0].max < free.expected + 0.23 < 0.75
    assert isinstance(solve_policy(evidence, nearest), Solution)


def test_only_a_solve_calls_its_nearest_tested():
    evidence = random_evidence()
    solved, forecast = solve_policy(evidence, OPPOSED), forecast_policy(evidence, OPPOSED)

    assert solved.nearest_tested and "untested" not in solved.detail
    assert forecast.nearest and not forecast.nearest_tested and "untested" in forecast.detail


def test_nearest_is_not_chosen_on_the_certify_rows():
    """Worse certify rows can withdraw the offer, but cannot move it."""
    evidence = replace(random_evidence(), table_rows=None)
    offered = solve_policy(evidence, OPPOSED).nearest
    certify = evidence.certify

    def with_labels(labels):
        return solve_policy(replace(evidence, certify=replace(certify, labels=labels)), OPPOSED)

    assert with_labels(certify.scores.posteriors["blend"].argmax(axis=1)).nearest == offered
    refusal = with_labels(np.roll(certify.labels, 1))
    assert (refusal.nearest, refusal.nearest_tested) == (None, False)
    assert f"not enough to loosen error to {offered.constraints[0].max:g}" in refusal.detail


@pytest.mark.parametrize("rows", [10, 26, 59, 100, 299, 588])
def test_the_tightest_limit_is_accepted_of_a_faultless_model(rows):
    sure = np.resize([[1 - 1e-6, 1e-6], [1e-6, 1 - 1e-6]], (rows, 2))
    evidence = replace(evidence_of(sure), certify=held_out(sure, sure.argmax(axis=1)))
    refusal = solve(evidence, limit("error", 0.001))

    for offered in (refusal.tightest_limit, tightest_limits(evidence, 0.95)[-1].limit):
        assert isinstance(solve(evidence, limit("error", offered)), Solution)
    assert isinstance(solve(evidence, limit("error", 0.99 * refusal.tightest_limit)), Refusal)


@pytest.mark.parametrize("power", [1, 0.5], ids=["even", "uneven"])
def test_the_tightest_limit_allows_for_the_bet_that_tests_lots(power):
    sure = np.resize([[1 - 1e-6, 1e-6], [1e-6, 1 - 1e-6]], (1200, 2))
    lots = np.unique((60 * (np.arange(1200) / 1200) ** power).astype(int), return_inverse=True)[1]
    rows = held_out(sure, sure.argmax(axis=1), lots)
    evidence = replace(evidence_of(sure), tune=rows, certify=rows)
    refusal = solve(evidence, limit("error", 0.001))

    assert refusal.nearest_tested
    for offered in (refusal.tightest_limit, tightest_limits(evidence, 0.95)[-1].limit):
        assert isinstance(solve(evidence, limit("error", offered)), Solution)
    assert isinstance(solve(evidence, limit("error", 0.99 * refusal.tightest_limit)), Refusal)


def test_a_search_that_runs_out_of_time_blames_no_rows(monkeypatch):
    monkeypatch.setattr(solver, "propose", lambda *_: solver.Deadline(-1).check())
    refusal = solve_policy(random_evidence(), OPPOSED)
    assert refusal.nearest is None and "time ran out" in refusal.detail
