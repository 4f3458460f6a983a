"""No limit is kept with a label that is less likely than another, unless that has a price."""

import math
from dataclasses import replace

import numpy as np
import pytest

from demur.rules.policy.parsing import parse_policy
from demur.rules.results.results import Refusal
from demur.rules.rule.answers import best_options, decide
from demur.rules.rule.menu import LABEL
from demur.rules.rule.rule import Rule
from demur.rules.rule.sure_rows import RankedRows
from demur.rules.running.controller import Setting, steer
from demur.tables.schema.segments import Segments
from tests.rules.worlds import limit, policy_of, random_evidence, solve

TWO, THREE = (random_evidence(classes=each, sharpness=1.0) for each in (2, 3))
ESCAPES = limit("confusion", 0.02, "w1", "w2")


def unlikely_labels(rule, evidence):
    answers = decide(rule, evidence.certify.scores)
    given = (answers.probabilities * answers.members).sum(axis=1)
    return int(((answers.kind == LABEL) & (given < answers.probabilities.max(axis=1))).sum())


def with_presses(evidence):
    def split(rows):
        segment = 1 + np.arange(len(rows.labels)) % 2
        return replace(rows, scores=replace(rows.scores, segment=segment))

    segments = Segments.of({"press": ["A", "B"]})
    return replace(
        evidence, tune=split(evidence.tune), certify=split(evidence.certify), segments=segments
    )


@pytest.mark.parametrize(
    ("evidence", "constraint", "fields"),
    [
        (TWO, ESCAPES, {}),
        (TWO, ESCAPES, {"guarantee": "estimated"}),
        (TWO, ESCAPES, {"guarantee": "running"}),
        (TWO, ESCAPES, {"confidence": 0.999}),
        (TWO, ESCAPES, {"priors": [0.2, 0.8]}),
        (TWO, ESCAPES, {"costs": {"reject": 5}}),
        (TWO, ESCAPES, {"options": [["w1"], ["w2"], ["w1", "w2"]]}),
        (THREE, ESCAPES, {"costs": {"extra_class": 0.8}}),
        (THREE, limit("error", 0.1, "w1"), {"max_subset": 1}),
        (with_presses(TWO), ESCAPES | {"per": "press"}, {}),
    ],
)
def test_a_limit_is_kept_by_holding_parts(evidence, constraint, fields):
    priced = fields | {"costs": fields.get("costs", {}) | {"error": 1}}
    assert unlikely_labels(solve(evidence, constraint, **priced).rule, evidence) > 0

    solution = solve(evidence, constraint, **fields)
    assert unlikely_labels(Rule.from_dict(solution.rule.to_dict()), evidence) == 0
    assert all(each.expected <= 1.2 * each.max for each in solution.result.constraints)


def test_a_running_limit_tightens_by_holding_parts():
    rule = solve(TWO, ESCAPES, guarantee="running").rule
    [control] = rule.steering.controls
    tight = steer(rule, [Setting(control.name, control.account, level=math.log(4))])
    held = [(decide(each, TWO.certify.scores).kind != LABEL).sum() for each in (rule, tight)]
    assert unlikely_labels(tight, TWO) == 0
    assert held[1] > held[0]


@pytest.mark.parametrize(
    ("others", "fields"), [([limit("review", 0.05)], {}), ([], {"costs": {"reject": None}})]
)
def test_limits_that_leave_no_room_to_hold_are_refused(others, fields):
    refusal = solve(TWO, ESCAPES, *others, **fields)
    assert isinstance(refusal, Refusal)
    assert "puts a price on a wrong label" in refusal.detail


@pytest.mark.parametrize(
    ("costs", "is_priced"),
    [
        ({}, False),
        ({"reject": 0.2, "extra_class": 0.1}, False),
        ({"error": 1.0, "reject": 0.2, "extra_class": 0.5, "confusions": []}, False),  # Of 0.2.0.
        ({"error": 3, "priced": False}, False),
        ({"error": 1}, True),
        ({"error": 3, "confusions": []}, True),
        ({"confusions": [{"class": "w2", "as": "w1", "cost": 0.1}]}, True),
        ({"matrix": [[0, 1], [1, 0]]}, True),
    ],
)
def test_a_policy_that_is_read_back_is_priced_as_before(costs, is_priced):
    policy = policy_of(costs=costs)
    again = parse_policy(policy.model_dump(mode="json"))
    assert policy.costs.prices_labels == again.costs.prices_labels == is_priced


DEAR, SCRAP = {"class": "w1", "as": "w2", "cost": 10}, {"class": "w2", "as": "w1", "cost": 0.1}


@pytest.mark.parametrize(
    ("costs", "given"),
    [
        ({"confusions": [DEAR]}, set()),
        ({"confusions": [DEAR, SCRAP]}, {(1, 0)}),
        ({"confusions": [DEAR], "error": 1}, {(1, 0), (1, 2)}),
        ({"confusions": [DEAR], "reject": 2}, {(1, 0), (1, 2)}),
    ],
)
def test_a_confusion_prices_only_the_mistake_that_it_names(costs, given):
    solution = solve(THREE, ESCAPES, costs=costs, max_subset=1)
    answers = decide(Rule.from_dict(solution.rule.to_dict()), THREE.certify.scores)
    likeliest, labels = answers.probabilities.argmax(axis=1), answers.members.argmax(axis=1)
    is_label = answers.kind == LABEL
    other = is_label & (labels != likeliest)
    assert set(zip(likeliest[other], labels[other], strict=True)) == given
    assert solution.result.shares.label == pytest.approx(is_label.mean())
    again = parse_policy(solution.policy.model_dump(mode="json"))
    assert again.costs == solution.policy.costs


def test_an_older_rule_answers_as_it_did():
    stored = solve(TWO, ESCAPES, costs={"error": 1}).rule.to_dict()
    older = {name: each for name, each in stored.items() if name != "likeliest_only"}
    rules = Rule.from_dict(stored), Rule.from_dict(older | {"format": 2})
    assert unlikely_labels(rules[0], TWO) == unlikely_labels(rules[1], TWO) > 0


def test_the_solver_tallies_what_is_served_where_priors_change_the_likeliest():
    evidence = random_evidence(classes=2, sharpness=0.5)
    fields = {"guarantee": "estimated", "priors": [0.01, 0.99]}
    rule = solve(evidence, limit("confusion", 0.3, "w1", "w2"), **fields).rule
    scores = evidence.tune.scores
    answered = RankedRows(scores, scores.posteriors["blend"]).answer(rule)
    assert (answered.choice.option == rule.choose(scores).option).all()


def test_an_explanation_offers_no_unlikely_label():
    scores = TWO.tune.scores
    tops = scores.posteriors["blend"].argmax(axis=1)
    for options, top in zip(best_options(solve(TWO, ESCAPES).rule, scores), tops, strict=True):
        assert [each.members for each in options if each.kind == "label"] == [(top,)]
