"""Policies of every kind, as `solve_policy` answers them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.full_lp import loss
from demur.errors import InvalidInput, SolveTimeout
from demur.rules.rule.answers import best_options, decide
from demur.rules.rule.rule import Rule
from demur.rules.solver import forecast_policy, solve_policy
from tests.rules.worlds import (
    draw_labels,
    evidence_of,
    held_out,
    limit,
    policy_of,
    random_evidence,
    random_posteriors,
    scores_of,
    solve,
)

EVIDENCE = random_evidence(tune=3000, certify=6000, sharpness=4)


def answers_to(rule, scores):
    return [tuple(np.flatnonzero(row)) for row in decide(rule, scores).members]


@pytest.mark.parametrize(
    ("rate", "most", "of", "said"),
    [
        ("error", 0.04, ["w1", "w2"], None),
        ("indecision", 0.05, None, None),
        ("subset", 0.1, "w3", None),
        ("reject", 0.01, None, None),
        ("review", 0.35, None, None),
        ("confusion", 0.01, ["w1", "w3"], "w2"),
    ],
)
def test_a_certified_share_is_what_the_served_rule_does_on_the_certify_rows(rate, most, of, said):
    solution = solve(EVIDENCE, limit(rate, most, of, said), limit("error", 0.07, name="all"))
    reported = solution.result.constraints[0]

    pairs = zip(
        answers_to(solution.rule, EVIDENCE.certify.scores), EVIDENCE.certify.labels, strict=True
    )
    faults = [loss(rate, a, truth, 4, [1]) for a, truth in pairs if not of or f"w{truth + 1}" in of]
    exact = binomtest(sum(faults), len(faults), alternative="less").proportion_ci(0.95).high
    assert (reported.rows, reported.observed) == (len(faults), pytest.approx(np.mean(faults)))
    assert reported.bound == pytest.approx(exact)
    assert exact <= most


def test_label_error_counts_among_the_labels_given():
    solution = solve(EVIDENCE, limit("label_error", 0.05, said="w2"))
    reported = solution.result.constraints[0]

    said = np.array(
        [answer == (1,) for answer in answers_to(solution.rule, EVIDENCE.certify.scores)]
    )
    assert reported.rows == said.sum()
    assert reported.observed == pytest.approx((EVIDENCE.certify.labels[said] != 1).mean())
    assert 0.04 < reported.bound <= 0.05
    assert reported.says == "At most 5% of the rows labelled w2 are labelled wrongly."


def test_a_certified_limit_is_nearly_used_up():
    reported = solve(EVIDENCE, limit("error", 0.05)).result.constraints[0]
    assert 0.048 < reported.bound <= 0.05


def test_each_constraint_has_its_own_guarantee():
    result = solve(
        EVIDENCE, limit("error", 0.05), limit("subset", 0.1, guarantee="estimated")
    ).result
    error, subset = result.constraints
    assert (error.guarantee, subset.guarantee, subset.bound) == ("certified", "estimated", None)
    assert error.bound <= 0.05
    assert 0.095 < subset.expected <= 0.1


@pytest.mark.parametrize("is_stratified", [True, False])
def test_a_forecast_does_not_depend_on_the_certify_rows(is_stratified):
    """A stratified split fixes each class's count beforehand, so there the counts may be used."""
    evidence = EVIDENCE if is_stratified else replace(EVIDENCE, table_rows=None)
    rng = np.random.default_rng(9)
    posterior = random_posteriors(rng, 6000, 4)
    labels = draw_labels(rng, posterior)
    if is_stratified:
        labels = rng.permutation(evidence.certify.labels)
    other = replace(evidence, certify=held_out(posterior, labels))
    policy = policy_of(limit("error", 0.05), limit("error", 0.03, "w1"))
    first, second = (forecast_policy(each, policy) for each in (evidence, other))

    assert first.rule.to_dict() == second.rule.to_dict()
    assert first.result.measured_on == "tune"
    assert first.result.constraints == second.result.constraints


@pytest.mark.parametrize("guarantee", ["certified", "estimated"])
@pytest.mark.parametrize("seed", range(3))
def test_class_names_class_order_and_row_order_change_no_rule(guarantee, seed):
    rng = np.random.default_rng(seed)
    evidence = random_evidence(seed)
    order = rng.permutation(4)

    def shuffled(rows):
        mixed = rng.permutation(len(rows.labels))
        posterior = rows.scores.posteriors["blend"][mixed][:, order]
        return held_out(posterior, np.argsort(order)[rows.labels[mixed]])

    other = replace(
        evidence,
        classes=tuple("dcba"[index] for index in order),
        class_shares=evidence.class_shares[order],
        tune=shuffled(evidence.tune),
        certify=shuffled(evidence.certify),
    )
    rules = [
        solve(each, limit("error", 0.06), limit("error", 0.04, name), guarantee=guarantee).rule
        for each, name in ((evidence, "w1"), (other, "d"))
    ]
    fresh = random_posteriors(rng, 2000, 4)
    first = decide(rules[0], scores_of(fresh)).members[:, order]
    assert (first == decide(rules[1], scores_of(fresh[:, order])).members).all()


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"criterion": "prob_mean"},
        {"options": [["w1"], ["w2"], ["w3", "w4"], ["w1", "w2", "w3", "w4"]]},
    ],
)
def test_a_stored_rule_gives_the_same_answers_alone_and_in_a_batch(fields):
    rule = solve(EVIDENCE, limit("error", 0.05), **fields).rule
    restored = Rule.from_dict(json.loads(json.dumps(rule.to_dict(), allow_nan=False)))
    rows = EVIDENCE.tune.scores.posteriors["blend"][:300]

    alone = [answers_to(restored, scores_of(row[None]))[0] for row in rows]
    assert alone == answers_to(rule, scores_of(rows))
    assert len({len(answer) for answer in alone}) > 1


def test_a_reject_cost_alone_gives_chows_rule():
    rule = solve(EVIDENCE, costs={"reject": 0.2}).rule
    answers = decide(rule, EVIDENCE.tune.scores)
    assert ((answers.kind == 2) == (answers.probabilities.max(axis=1) < 0.8)).all()


def test_certainty_gets_its_label_and_equal_costs_the_smaller_answer():
    rows = np.array([[1.0, 0, 0, 0], [0.5, 0.5, 0, 0]])
    assert answers_to(solve(EVIDENCE).rule, scores_of(rows)) == [(0,), (0,)]
    free_subsets = solve(EVIDENCE, costs={"extra_class": 0}).rule
    assert answers_to(free_subsets, scores_of(rows)) == [(0,), (0, 1)]


def test_a_dear_confusion_moves_the_boundary():
    costs = {"reject": None, "confusions": [{"class": "w1", "as": "w2", "cost": 20}]}
    rule = solve(EVIDENCE, costs=costs, max_subset=1).rule
    rows = np.array([[0.046, 0.954, 0, 0], [0.049, 0.951, 0, 0]])  # They part at 1 / 21.
    assert answers_to(rule, scores_of(rows)) == [(1,), (0,)]


def test_the_best_option_explained_is_the_answer_given():
    rule = solve(EVIDENCE, limit("error", 0.03)).rule
    scores = scores_of(EVIDENCE.tune.scores.posteriors["blend"][:200])
    options = best_options(rule, scores)

    assert [tuple(sorted(row[0].members)) for row in options] == answers_to(rule, scores)
    label = next(row[0] for row in options if row[0].kind == "label")
    doubt = (
        1
        - scores.posteriors["blend"][options.index(next(r for r in options if r[0] is label))].max()
    )
    assert label.cost == pytest.approx(doubt * (1 + rule.multipliers[0]))


def test_the_overall_limit_holds_under_the_stated_priors():
    def sample(rng, rows, share):
        """The hard class is 1. The posterior is that of a 50/50 mix."""
        labels = (rng.random(rows) < share).astype(int)
        x = rng.normal(1.5 * labels, np.where(labels, 2.0, 0.7))
        density = np.column_stack(
            [np.exp(-0.5 * (x / 0.7) ** 2) / 0.7, np.exp(-0.5 * ((x - 1.5) / 2) ** 2) / 2]
        )
        return held_out(density / density.sum(axis=1, keepdims=True), labels)

    rng = np.random.default_rng(0)
    evidence = replace(
        evidence_of(np.full((2, 2), 0.5)),
        tune=sample(rng, 3000, 0.5),
        certify=sample(rng, 5000, 0.5),
    )
    line = sample(rng, 200_000, 0.99)

    def error_on_line(**fields):
        answers = decide(solve(evidence, limit("error", 0.05), **fields).rule, line.scores)
        return (~answers.members[range(200_000), line.labels] & (answers.kind != 2)).mean()

    assert error_on_line(priors={"w1": 0.01, "w2": 0.99}) <= 0.05 < error_on_line()


def test_novel_rows_are_rejected_however_sure_and_count_in_the_rates():
    def with_novelty(rows):
        novelty = np.arange(len(rows.labels)) / len(rows.labels)
        return replace(rows, scores=replace(rows.scores, novelty=novelty))

    evidence = replace(
        EVIDENCE, tune=with_novelty(EVIDENCE.tune), certify=with_novelty(EVIDENCE.certify)
    )
    far_out = scores_of(np.array([[1.0, 0, 0, 0]]), novelty=np.ones(1))
    solution = solve(evidence, novelty=0.1)

    assert solution.result.shares.reject == pytest.approx(0.1, abs=0.001)
    assert decide(solve(evidence, novelty=1e-6).rule, far_out).novel.all()
    for off in ({"novelty": 0}, {"costs": {"reject": None}}):
        assert decide(solve(evidence, **off).rule, far_out).kind.tolist() == [0]
    assert "novelty gate" in solve(evidence, limit("reject", 0.05), novelty=0.1).detail


def test_a_limit_that_no_answer_can_break_needs_no_rows():
    few = random_evidence(certify=5)
    assert solve(few, limit("subset", 0), max_subset=1).result.constraints[0].bound == 0


def test_an_estimate_that_the_certify_rows_contradict_gets_a_warning():
    sharp = EVIDENCE.tune.scores.posteriors["blend"] ** 4
    overconfident = held_out(sharp / sharp.sum(axis=1, keepdims=True), EVIDENCE.tune.labels)
    evidence = replace(EVIDENCE, tune=overconfident, certify=overconfident)

    assert (
        "contradict"
        in solve(evidence, limit("error", 0.03), guarantee="estimated").result.warnings[0]
    )
    assert solve(evidence, limit("error", 0.03)).result.constraints[0].bound <= 0.03


@pytest.mark.parametrize(
    ("constraint", "fields", "field"),
    [
        (limit("error", 0.1, "nope"), {}, "constraints.0.class"),
        (limit("confusion", 0.1, "w1", "nope"), {}, "constraints.0.as"),
        ({"terms": [{"rate": "error", "class": "x"}], "max": 0}, {}, "constraints.0.terms.0.class"),
        ({"matrix": [[0, 1]], "max": 0}, {}, "constraints.0.matrix"),
        ({"matrix": [[0, 1]], "max": 0}, {"options": [["w1"]]}, "constraints.0.matrix"),
        (limit("error", 0.1), {"options": [["w1"], ["W1"]]}, "options.1"),
        (limit("error", 0.1), {"priors": {"w1": 1}}, "priors"),
        (limit("error", 0.1), {"posterior": "mixture"}, "posterior"),
        (limit("error", 0.1), {"criterion": "mean_kl"}, "criterion"),
    ],
)
def test_what_does_not_fit_the_model_is_refused_by_field(constraint, fields, field):
    with pytest.raises(InvalidInput) as refused:
        solve(EVIDENCE, constraint, **fields)
    assert refused.value.facts["field"] == field


def test_stops_at_its_time_limit():
    with pytest.raises(SolveTimeout, match="limit of 0 s"):
        solve_policy(EVIDENCE, policy_of(limit("error", 0.05)), seconds=0)


def test_a_limit_kept_by_other_errors_is_warned_of():
    evidence = random_evidence(classes=2, sharpness=1.0)
    escapes = limit("confusion", 0.02, "w1", "w2")
    mislabelling = solve(evidence, escapes, costs={"error": 1}).result
    reviewing = solve(evidence, escapes, costs={"reject": 0.3}).result

    assert mislabelling.error == pytest.approx(mislabelling.cost)
    assert reviewing.error < 0.2 < 0.35 < mislabelling.error
    assert any("get a wrong answer" in warning for warning in mislabelling.warnings)
    assert not any("get a wrong answer" in warning for warning in reviewing.warnings)
