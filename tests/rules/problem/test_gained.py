"""A class that the model has gained counts as it did while it was new."""

import numpy as np
import pytest

from demur.evaluation.losses import NEW_CLASS, losses
from demur.rules.problem.limits import compile_limits
from demur.rules.results.results import Refusal
from demur.rules.rule.answers import decide
from demur.rules.rule.menu import LABEL
from demur.rules.running.limit import partwise_limits
from tests.rules.worlds import (
    limit,
    policy_of,
    random_evidence,
    random_posteriors,
    scores_of,
    solve,
)

BEFORE = "crack", "dent", "ok"
BURN = 3


def term(rate, of, said=None, weight=1):
    return {"rate": rate, "class": of, "as": said, "weight": weight}


def counted(constraint, classes, answer, truth):
    [partwise] = partwise_limits(policy_of(constraint), classes).values()
    [compiled] = compile_limits(policy_of(constraint), classes)
    [found] = losses(compiled, np.isin([range(len(classes))], answer), np.array([truth]))
    return [found.values[0], found.counts[0]], partwise.account


@pytest.mark.parametrize(
    "constraint",
    [
        limit("confusion", 0.01, "crack", "ok"),
        limit("confusion", 0.01, ["crack", "dent"], "ok"),
        limit("confusion", 0.01, "crack", ["crack", "ok"]),
        limit("error", 0.01, "crack"),
        limit("error", 0.01, ["crack", "dent"]),
        limit("label_error", 0.01, "crack"),
        limit("label_error", 0.01, "crack", "ok"),
        limit("review", 0.1, "crack"),
        {"terms": [term("confusion", "crack", "ok", 3)], "max": 0.1},
        {"terms": [term("confusion", "crack", "ok", 3), term("error", "crack")], "max": 0.1},
        {"terms": [term("confusion", "crack", each, 2) for each in ("ok", "dent")], "max": 0.1},
    ],
)
def test_each_part_is_charged_as_before_and_to_the_same_account(constraint):
    learned = constraint | {"also": ["burn"]}, (*BEFORE, "burn")
    for answer in [(), (0,), (1,), (2,), (1, 2)]:
        for then, now in [(0, 0), (1, 1), (2, 2), (NEW_CLASS, BURN), (NEW_CLASS, NEW_CLASS)]:
            assert counted(*learned, answer, now) == counted(constraint, BEFORE, answer, then)
    for caught in [(BURN,), (2, BURN)]:  # These cannot thin out the faults on cracks.
        assert counted(*learned, caught, BURN)[0] == [0, 0]


@pytest.mark.parametrize("guarantee", ["certified", "running", "estimated"])
def test_the_rule_holds_the_parts_of_that_class_that_would_escape(guarantee):
    evidence, escapes = (
        random_evidence(tune=3000, certify=4000),
        limit("confusion", 0.04, "w1", "w2"),
    )
    labels = evidence.certify.labels

    def solved(**more):
        solution = solve(evidence, escapes | more, guarantee=guarantee)
        answers = decide(solution.rule, evidence.certify.scores)
        shipped = (answers.kind == LABEL) & answers.members[:, 1]
        faults = np.bincount(labels[shipped], minlength=4)
        rate = (faults[0] + faults[3]) / ((labels == 0).sum() + faults[3])
        return rate, solution.result.constraints[0]

    rate, result = solved(also=["w4"])
    assert rate == pytest.approx(result.observed)
    assert result.expected <= 0.04
    assert 1.3 * rate < solved()[0] == solved(also=["w4"], without=["W4"])[0]
    assert "a row of class w4 with that fault" in result.says


def test_its_certificate_holds_against_known_truth():
    truth = random_posteriors(np.random.default_rng(99), 40_000, 4)
    escapes, rates = limit("confusion", 0.04, "w1", "w2", also=["w4"]), []
    for seed in range(0, 80, 2):
        solution = solve(random_evidence(seed), escapes)
        if not isinstance(solution, Refusal):
            answers = decide(solution.rule, scores_of(truth))
            faults = truth[(answers.kind == LABEL) & answers.members[:, 1]].sum(axis=0)
            rates.append((faults[0] + faults[3]) / (truth[:, 0].sum() + faults[3]))
    assert len(rates) >= 36
    assert np.sum(np.array(rates) > 0.04) <= 5  # At 5%, more come once in seventy runs.


@pytest.mark.parametrize(
    ("weight", "guarantee"), [(2, "certified"), (100, "certified"), (100, "running")]
)
def test_a_sum_of_one_term_is_kept_as_its_rate_would_be(weight, guarantee):
    evidence = random_evidence(tune=3000, certify=4000)
    escapes = {"terms": [term("confusion", "w1", "w2", weight)], "max": 0.04 * weight}
    solution = solve(evidence, escapes | {"also": ["w4"]}, guarantee=guarantee)
    faults, parts = escaped(solution, evidence)
    rate, [result] = (faults[0] + faults[3]) / (parts[0] + faults[3]), solution.result.constraints
    assert result.observed == pytest.approx(weight * rate)
    assert 0.015 * weight < result.expected <= 0.04 * weight


def test_in_a_sum_on_several_classes_it_thins_out_no_term():
    evidence = random_evidence(tune=3000, certify=4000)
    terms = [term("confusion", "w1", "w2", 2), term("confusion", "w3", "w2", -0.5)]
    solution = solve(evidence, {"terms": terms, "max": 0.08, "also": ["w4"]})
    faults, parts = escaped(solution, evidence)
    named = 2 * faults[0] / parts[0] - 0.5 * faults[2] / parts[2]
    added = 2 * faults[3] / (parts[0] + parts[3])
    assert faults[3] and solution.result.constraints[0].observed == pytest.approx(named + added)


def escaped(solution, evidence):
    """By class, the certify rows that are labelled w2, and all of them."""
    answers, labels = decide(solution.rule, evidence.certify.scores), evidence.certify.labels
    shipped = (answers.kind == LABEL) & answers.members[:, 1]
    return np.bincount(labels[shipped], minlength=4), np.bincount(labels)


def test_a_refusal_says_what_else_is_counted():
    escapes = limit("confusion", 0.0001, "w1", "w2", also=["w4"])
    refusal = solve(random_evidence(), escapes)
    assert isinstance(refusal, Refusal)
    assert "Faults on w4 count too" in refusal.detail
