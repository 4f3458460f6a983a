"""The papers' methods, asked for as policies on a fitted model."""

import numpy as np
import pytest

from demur.demos import three_classes
from demur.model.scores import CRITERIA
from demur.rules.answers import KINDS, decide
from demur.rules.policy import Policy
from demur.rules.solver import Solver

REJECT = KINDS.index("reject")
THIRD = [{"rate": "error", "class": "w1"}, {"rate": "error", "class": "w2", "weight": -0.5}]


def solve(model, *constraints, **fields):
    policy = Policy.model_validate({"constraints": list(constraints), "novelty": 0, **fields})
    return Solver(model.evidence).solve(policy, time_limit=120)


@pytest.fixture(scope="module")
def unseen(model):
    """The scores and the true posterior of fresh rows."""
    x = three_classes.sample(20_000, seed=1)[["x1", "x2"]].to_numpy()
    return model.score(x, CRITERIA), three_classes.true_posterior(x)


@pytest.mark.parametrize("cost", [0.05, 0.2, 0.45])
def test_a_reject_cost_alone_gives_chows_rule(model, unseen, cost):
    scores, _ = unseen
    answers = decide(solve(model, costs={"reject": cost}).rule, scores)
    posterior = scores.posteriors["blend"]
    rejected = posterior.max(axis=1) < 1 - cost
    assert 0 < rejected.mean() < 1
    np.testing.assert_array_equal(answers.kind == REJECT, rejected)
    best = np.eye(3, dtype=bool)[posterior.argmax(axis=1)]
    np.testing.assert_array_equal(answers.members[~rejected], best[~rejected])


@pytest.mark.parametrize("optimum", three_classes.parameters()["optima"][1:4:2])
def test_jrads_method_comes_near_the_optimum(model, unseen, optimum):
    scores, truth = unseen
    limits = optimum["limits"]
    solution = solve(
        model,
        {"rate": "error", "max": limits[0]},
        {"rate": "indecision", "max": limits[1]},
        {"terms": THIRD, "max": limits[2]},
        posterior="mixture",
        guarantee="estimated",
    )
    expected = [constraint.expected for constraint in solution.result.constraints]
    assert expected == pytest.approx(limits, abs=0.002)

    answers = decide(solution.rule, scores)
    rejected = answers.kind == REJECT
    missed = truth * ~answers.members * ~rejected[:, None]
    held = (truth * answers.members).sum(axis=1) * (answers.members.sum(axis=1) == 2)
    by_class = missed.sum(axis=0) / truth.sum(axis=0)
    rates = np.array([missed.sum(axis=1).mean(), held.mean(), by_class[0] - by_class[1] / 2])
    cost = rates[0] + 0.5 * rates[1] + rejected.mean()
    lagrangian = cost + (rates - limits) @ optimum["multipliers"]
    assert -0.005 < lagrangian - optimum["cost"] < 0.02


@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_criterion_is_thresholded_and_certified(model, unseen, criterion):
    scores, truth = unseen
    solution = solve(model, {"rate": "error", "max": 0.05}, criterion=criterion, confidence=0.99)
    answers = decide(solution.rule, scores)
    rejected = answers.kind == REJECT
    np.testing.assert_array_equal(rejected, scores.criteria[criterion] < solution.result.threshold)
    assert (truth * ~answers.members)[~rejected].sum() / len(truth) <= 0.05
