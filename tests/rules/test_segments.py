"""Limits with `per` and `where`, against a line whose truth is known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.promise.simulation import most_breaks
from benchmarks.segments import Line, policy, simulate, true_rates
from demur.errors import InvalidInput
from demur.rules.results.results import Refusal
from demur.rules.rule.answers import decide
from demur.rules.rule.cells import choose_by_cell
from demur.rules.rule.listed_menu import ListedMenu
from demur.rules.rule.menu import LABEL, REJECT
from demur.rules.rule.ranked_menu import RankedMenu
from demur.rules.rule.rule import Rule
from demur.rules.running.controller import Setting, steer
from demur.rules.solver import forecast_policy, solve_policy
from tests.rules.worlds import random_posteriors

LINE = Line()
EVIDENCE = LINE.evidence(np.random.default_rng(1), 1500, 2500)
PARTS = LINE.parts(np.random.default_rng(2), 20_000)
EACH = {"rate": "error", "max": 0.03, "per": "press"}
REVIEW = {"rate": "review", "max": 0.35}


def solve(*constraints, evidence=EVIDENCE, **fields):
    return solve_policy(evidence, policy(*constraints, **fields), 120)


@pytest.mark.parametrize(
    "menu", [RankedMenu(4, 3, True, (1, 3)), ListedMenu(4, ((0,), (1,), (1, 2), (0, 1, 2, 3)))]
)
def test_each_cell_is_answered_and_tallied_as_it_would_be_alone(menu):
    rng = np.random.default_rng(0)
    posterior, cells = random_posteriors(rng, 600, 4, 1.5), rng.integers(0, 6, 600)
    barred, events = rng.random(600) < 0.1, 10 if isinstance(menu, RankedMenu) else 5
    weights = rng.random((events, 7, 4))
    choice = choose_by_cell(menu, weights, posterior, barred, cells)
    tally, (kind, members) = menu.tally_by_cell(choice, posterior, cells, 7), menu.unfold(choice)
    assert set(kind) == {0, 1, 2}
    for cell in range(7):
        rows = cells == cell
        alone = menu.choose(weights[:, cell], posterior[rows], barred[rows])
        assert (menu.unfold(alone)[1] == members[rows]).all()
        assert tally[:, cell] == pytest.approx(menu.tally(alone, posterior[rows]))


@pytest.mark.parametrize(("others", "confidence"), [([], 1 - 0.05 / 3), ([REVIEW], 0.95)])
def test_each_bound_is_that_of_the_served_rule_on_the_segments_own_rows(others, confidence):
    solution = solve(EACH, *others)
    rule = Rule.from_dict(json.loads(json.dumps(solution.rule.to_dict())))
    answers, rows = decide(rule, EVIDENCE.certify.scores), EVIDENCE.certify
    wrong = (answers.kind == LABEL) & (answers.members.argmax(axis=1) != rows.labels)
    for press, stated in enumerate(solution.result.constraints[:3], 1):
        own = wrong[rows.scores.segment == press]
        test = binomtest(own.sum(), len(own), alternative="less")
        assert (stated.name, stated.constraint) == (f"error[press=P{press}]", 0)
        assert stated.segment == {"press": [f"P{press}"]} and stated.rows == len(own)
        assert stated.bound == pytest.approx(test.proportion_ci(confidence).high)
        assert stated.bound <= 0.03
    assert stated.says == "Where press is P3, at most 3% of all rows get a wrong answer."
    assert solution.policy == policy(EACH, *others)


@pytest.mark.parametrize("others", [[], [REVIEW]])
def test_no_press_is_over_its_limit_more_often_than_the_confidence_allows(others):
    broken, reviews = simulate(LINE, policy(EACH, *others), 0.03, 2500, 12, 20_000)
    assert len(reviews) >= 10 and broken <= most_breaks(12)


def test_one_limit_on_all_parts_fails_the_hard_press_or_makes_the_others_pay():
    overall = {"rate": "error", "max": 0.03}
    assert true_rates(solve(overall), PARTS)[0].max() > 0.04
    errors, review = true_rates(solve(overall | {"max": 0.012}), PARTS)
    assert errors.max() < 0.03 and true_rates(solve(EACH), PARTS)[1] < 0.85 * review


def test_where_leaves_the_other_segments_alone():
    solution = solve({"rate": "error", "max": 0.03, "where": {"PRESS": "p3"}})
    labelled = decide(solution.rule, PARTS.scores).kind == LABEL
    assert labelled[PARTS.scores.segment < 3].all() and true_rates(solution, PARTS)[0][2] < 0.03


@pytest.mark.parametrize("guarantee", ["certified", "estimated", "running"])
def test_a_part_of_an_unknown_segment_is_rejected_unless_an_account_counts_it(guarantee):
    solution = solve(EACH, guarantee=guarantee, audit=0.2)
    for segment in (None, np.zeros(20_000, np.int64)):
        rejected = decide(solution.rule, replace(PARTS.scores, segment=segment)).kind == REJECT
        assert rejected.mean() == (guarantee != "running")
    names = [each.name for each in solution.result.constraints]
    assert names[3:] == ["error[unknown press]"] * (guarantee == "running")


def test_one_segment_screens_alone():
    rule = solve(EACH, guarantee="running", audit=0.2).rule
    controls = rule.steering.controls
    assert len({each.account for each in controls}) == 4
    settings = [Setting(c.name, c.account, screening="P2" in c.name) for c in controls]
    before, after = (decide(each, PARTS.scores) for each in (rule, steer(rule, settings)))
    screens = PARTS.scores.segment == 2
    assert (after.kind[screens] == REJECT).all()
    assert (after.members[~screens] == before.members[~screens]).all()


def test_a_segment_with_too_few_rows_is_named_and_nearest_is_as_the_policy_was_written():
    rows = EVIDENCE.certify
    kept = np.flatnonzero((rows.scores.segment != 2) | (np.arange(2500) < 120))
    few = replace(rows, scores=rows.scores.take(kept), labels=rows.labels[kept])
    evidence = replace(EVIDENCE, certify=few)
    refusal = solve(EACH, evidence=evidence)
    assert (refusal.code, refusal.conflict) == ("insufficient_data", ["error[press=P2]"])
    assert "where press is P2" in refusal.detail and refusal.rows_needed == 99
    [nearest] = refusal.model_dump()["nearest"]["constraints"]
    assert nearest["per"] == "press" and 0.03 < nearest["max"] < 0.3
    assert not isinstance(solve(nearest, evidence=evidence), Refusal)


def test_a_forecast_is_near_the_result():
    forecast, result = forecast_policy(EVIDENCE, policy(EACH), 120).result, solve(EACH).result
    assert forecast.range.workload.low < result.workload < forecast.range.workload.high
    assert forecast.measured_on == "tune" and not forecast.doubtful


@pytest.mark.parametrize(
    ("constraint", "fields", "words"),
    [
        (EACH | {"per": "shift"}, {}, "--segment"),
        (EACH | {"where": {"press": ["P1", "P9"]}}, {}, "'P9'"),
        (EACH, {"costs": {"reject": None}}, "rejects are off"),
        (EACH, {"priors": [0.8, 0.1, 0.1]}, "one `class`"),
    ],
)
def test_what_cannot_be_kept_by_segment_is_refused(constraint, fields, words):
    with pytest.raises(InvalidInput, match=words):
        solve(constraint, **fields)
