"""The dual against known optima and against the full LP."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm, qmc

from benchmarks.full_lp import all_answers, full_lp, least_cost, matrix, row_losses
from demur.demos import three_classes
from demur.rules.problem.problem import compile_policy
from demur.rules.results.results import Solution
from demur.rules.rule.answers import decide
from demur.rules.search.deadline import Deadline
from demur.rules.search.dual_search import DualSearch
from demur.rules.search.reference import Reference
from demur.rules.solver import solve_policy
from tests.rules.worlds import (
    evidence_of,
    limit,
    policy_of,
    random_evidence,
    random_posteriors,
    scores_of,
    solve,
)

BALANCE = {
    "terms": [{"rate": "error", "class": "w1"}, {"rate": "error", "class": "w2", "weight": -0.5}],
    "max": 0,
}


def dual_value(evidence, *constraints, **fields):
    policy = policy_of(*constraints, guarantee="estimated", **fields)
    reference = Reference(compile_policy(policy, evidence))
    return DualSearch(reference, Deadline(60)).maximise(reference.problem.limits)


@pytest.fixture(scope="module")
def true_three_classes():
    """True posteriors of quasi-random rows, each Gaussian giving its exact share of them."""
    rows = []
    for seed, one in enumerate(three_classes.parameters()["classes"]):
        for weight, mean, cov in zip(one["weights"], one["means"], one["covariances"], strict=True):
            uniform = qmc.Halton(2, rng=seed).random(round(20_000 * weight))
            rows.append(mean + norm.ppf(uniform) @ np.linalg.cholesky(cov).T)
    return evidence_of(three_classes.true_posterior(np.concatenate(rows)))


@pytest.mark.parametrize(
    "optimum", three_classes.parameters()["optima"], ids=lambda o: str(o["limits"])
)
def test_reaches_the_known_optima(true_three_classes, optimum):
    error, indecision, _ = optimum["limits"]
    result = solve(
        true_three_classes,
        limit("error", error),
        limit("indecision", indecision),
        BALANCE,
        guarantee="estimated",
    ).result

    assert result.expected_cost == pytest.approx(optimum["cost"], abs=0.002)
    assert all(each.expected <= each.max for each in result.constraints)
    assert result.constraints[0].expected == pytest.approx(optimum["error"], abs=0.002)
    assert result.constraints[1].expected == pytest.approx(optimum["indecision"], abs=0.002)
    multipliers = [each.multiplier for each in result.constraints]
    assert multipliers == pytest.approx(optimum["multipliers"], abs=0.06)


def test_the_general_form_reaches_the_same_optimum(true_three_classes):
    answers = all_answers(3)
    options = [[f"w{index + 1}" for index in answer or range(3)] for answer in answers]
    result = solve(
        true_three_classes,
        {"matrix": matrix("error", answers, 3).tolist(), "max": 0.05},
        {"matrix": matrix("indecision", answers, 3).tolist(), "max": 0.03},
        BALANCE,
        options=options,
        costs={"matrix": matrix("cost", answers, 3).tolist()},
        guarantee="estimated",
    ).result
    assert result.expected_cost == pytest.approx(0.149, abs=0.002)
    assert result.constraints[1].expected == pytest.approx(0.03, abs=0.001)


@pytest.mark.parametrize("priced", [True, False])
@pytest.mark.parametrize("seed", range(40))
def test_the_dual_value_is_that_of_the_full_lp(seed, priced):
    rng = np.random.default_rng(seed)
    classes, max_subset = int(rng.integers(3, 6)), int(rng.integers(1, 4))
    posterior = random_posteriors(rng, 60, classes, sharpness=rng.uniform(1, 4))
    answers = all_answers(classes, max_subset)
    ranges = {"error": 0.2, "indecision": 0.2, "subset": 0.2, "reject": 0.5, "review": 0.9}
    constraints, rates = [], []
    for rate in ["error", *rng.choice([*ranges, "confusion"], rng.integers(0, 7))]:
        among = [0, 2] if rate == "confusion" or rng.random() < 0.4 else None
        of, said = among and ["w1", "w3"], "w2" if rate == "confusion" else None
        constraints.append(limit(str(rate), rng.uniform(0.1, 1) * ranges.get(rate, 0.05), of, said))
        rates.append(row_losses(posterior, matrix(rate, answers, classes, [1]), among))
    cost = row_losses(posterior, matrix("cost", answers, classes))

    limits = [each["max"] for each in constraints]
    if not priced:  # No share of any row goes to a label but its likeliest.
        unlikely = [
            [len(each) == 1 and each[0] != top for each in answers]
            for top in posterior.argmax(axis=1)
        ]
        rates, limits = [*rates, np.array(unlikely, float)], [*limits, 0]

    least = least_cost(full_lp(cost, rates, limits))
    fields = {"max_subset": max_subset, "costs": {"priced": priced}}
    value = dual_value(evidence_of(posterior), *constraints, **fields)

    assert value == (None if least is None else pytest.approx(least, abs=3e-4))


@pytest.mark.parametrize("seed", range(5))
def test_a_looser_limit_never_raises_the_dual_value(seed):
    evidence = random_evidence(seed, tune=400)
    values = [
        dual_value(evidence, limit("error", most), limit("subset", 0.1), limit("error", 0.06, "w2"))
        for most in np.linspace(0.01, 0.3, 12)
    ]
    assert np.diff(values).max() <= 1e-4
    assert values[0] > values[-1] + 0.1


def test_any_limit_that_rejects_can_keep_is_met_closely():
    evidence = random_evidence(tune=200, certify=200)
    for most in np.random.default_rng(0).uniform(0.02, 0.15, 30):
        solution = solve_policy(evidence, policy_of(limit("error", most), guarantee="estimated"))
        assert isinstance(solution, Solution)
        assert most - 0.005 < solution.result.constraints[0].expected <= most


def test_a_limit_of_all_rows_stands_in_no_rules_way():
    """The posteriors of some samples sum to a hair over 1."""
    policy = policy_of(limit("error", 0), limit("review", 1), guarantee="estimated")
    for seed in range(10):
        assert isinstance(solve_policy(random_evidence(seed, tune=333), policy), Solution), seed


@pytest.mark.parametrize("rate", ["indecision", "subset"])
def test_a_limit_is_used_up_where_pairs_tie_with_a_reject(rate):
    """No row gives the third class any chance, so every pair costs the same."""
    rng = np.random.default_rng(0)
    first = rng.random(3000)
    evidence = evidence_of(np.column_stack([first, 1 - first, np.full(3000, 1e-30)]))
    solution = solve(evidence, limit("error", 0.05), limit(rate, 0.03), guarantee="estimated")

    assert 0.028 < solution.result.constraints[1].expected <= 0.03
    posterior = evidence.tune.scores.posteriors["blend"]
    noisy = posterior * (1 + 1e-6 * rng.standard_normal(posterior.shape))
    noisy /= noisy.sum(axis=1, keepdims=True)
    answers = [decide(solution.rule, scores_of(rows)).kind for rows in (posterior, noisy)]
    assert (answers[0] == answers[1]).all()


def test_repeated_rows_get_one_answer_that_noise_cannot_change():
    distinct = np.array([[0.95, 0.05], [0.8, 0.2], [0.6, 0.4]])
    evidence = evidence_of(np.repeat(distinct, 300, axis=0))
    solution = solve(evidence, limit("error", 0.1), guarantee="estimated")

    for shift in (-1e-6, 0, 1e-6):
        rows = distinct + np.array([shift, -shift])
        assert decide(solution.rule, scores_of(rows)).kind.tolist() == [0, 0, 2]
    among_copies = decide(solution.rule, scores_of(np.repeat(distinct, 1000, axis=0))).kind
    assert among_copies.tolist() == [0] * 2000 + [2] * 1000


def test_keeps_a_limit_on_each_of_many_classes():
    evidence = random_evidence(classes=26, tune=3000, sharpness=10)
    limits = [limit("error", 0.04, name) for name in evidence.classes]
    result = solve(evidence, *limits, guarantee="estimated").result

    assert all(0.03 < each.expected <= 0.04 for each in result.constraints)
    assert result.expected_cost < dual_value(evidence, *limits) + 0.01


def test_finds_large_subsets_among_a_hundred_classes():
    evidence = random_evidence(classes=100, tune=300, certify=300, sharpness=2)
    fields = {"costs": {"extra_class": 0, "reject": None}, "max_subset": 99}
    solution = solve(evidence, limit("set_size", 20), guarantee="estimated", **fields)

    answers = decide(solution.rule, evidence.tune.scores)
    assert 19.9 < answers.members.sum(axis=1).mean() <= 20
    assert (
        answers.probabilities[answers.members].min()
        >= answers.probabilities[~answers.members].max()
    )


def test_the_mixture_posterior_is_solved_on_its_draws():
    evidence = random_evidence()
    as_mixture = lambda scores: replace(scores, posteriors={"mixture": scores.posteriors["blend"]})  # noqa: E731
    draws = as_mixture(random_evidence(5, sharpness=6).tune.scores)
    evidence = replace(
        evidence,
        tune=replace(evidence.tune, scores=as_mixture(evidence.tune.scores)),
        certify=replace(evidence.certify, scores=as_mixture(evidence.certify.scores)),
        draws=draws,
    )
    rule = solve(evidence, limit("error", 0.02), posterior="mixture", guarantee="estimated").rule

    answers = decide(rule, draws)
    missed = (answers.probabilities * ~answers.members)[answers.kind != 2].sum() / len(answers.kind)
    assert 0.019 < missed <= 0.02
