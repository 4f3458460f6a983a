from dataclasses import replace

import numpy as np
import pytest

from demur.rules.results.results import Solution
from demur.rules.solver import solve_policy
from tests.rules.worlds import evidence_of, held_out, limit, random_evidence, solve

EVIDENCE = random_evidence(tune=2000, certify=3500)


def assert_nearest_is_accepted(evidence, refusal):
    assert isinstance(solve_policy(evidence, refusal.nearest), Solution)


@pytest.mark.parametrize("guarantee", ["certified", "estimated"])
def test_names_only_the_limits_in_conflict(guarantee):
    limits = (
        limit("subset", 0.9),
        limit("error", 0.02),
        limit("error", 0.9, "w1"),
        limit("review", 0.1),
    )
    refusal = solve(EVIDENCE, *limits, guarantee=guarantee)

    assert (refusal.code, refusal.conflict) == ("infeasible", ["error", "review"])
    assert [each.max for each in refusal.nearest.constraints[::2]] == [0.9, 0.9]
    assert_nearest_is_accepted(EVIDENCE, refusal)


@pytest.mark.parametrize("guarantee", ["certified", "estimated"])
def test_no_error_and_no_review_is_infeasible(guarantee):
    refusal = solve(EVIDENCE, limit("error", 0), limit("review", 0), guarantee=guarantee)
    assert refusal.code == "infeasible"
    assert_nearest_is_accepted(EVIDENCE, refusal)


def test_nearest_leaves_a_fixed_limit_and_loosens_the_other_no_more_than_it_must():
    refusal = solve(
        EVIDENCE, limit("error", 0.05, fixed=True), limit("review", 0.1), guarantee="estimated"
    )
    error, review = refusal.nearest.constraints

    assert error.max == 0.05
    assert_nearest_is_accepted(EVIDENCE, refusal)
    tighter = refusal.nearest.with_limit(1, 0.9 * review.max)
    assert solve_policy(EVIDENCE, tighter).code == "infeasible"


def test_there_is_no_nearest_when_every_limit_in_conflict_is_fixed():
    refusal = solve(EVIDENCE, limit("error", 0.02, fixed=True), limit("review", 0.1, fixed=True))
    assert (refusal.code, refusal.nearest) == ("infeasible", None)


@pytest.mark.parametrize("guarantee", ["certified", "estimated"])
def test_says_when_only_a_randomised_rule_would_do(guarantee):
    evidence = evidence_of(np.tile([0.6, 0.4], (1000, 1)))
    refusal = solve(evidence, limit("error", 0.2), limit("review", 0.6), guarantee=guarantee)
    assert refusal.code == "infeasible"
    assert "randomised" in refusal.detail


def test_ten_faultless_rows_cannot_show_five_percent():
    sure = np.tile([[0.999, 0.001], [0.001, 0.999]], (5, 1))
    evidence = replace(evidence_of(sure), certify=held_out(sure, sure.argmax(axis=1)))
    refusal = solve(evidence, limit("error", 0.05))

    assert (refusal.code, refusal.of) == ("insufficient_data", None)
    assert (refusal.rows_have, refusal.rows_needed, refusal.table_rows_needed) == (10, 59, 236)
    assert refusal.tightest_limit == pytest.approx(1 - 0.05**0.1)
    assert_nearest_is_accepted(evidence, refusal)


@pytest.mark.parametrize("have", [0, 26])
def test_a_scarce_class_is_named(have):
    labels = EVIDENCE.certify.labels
    kept = (labels != 0) | (np.cumsum(labels == 0) <= have)
    certify = held_out(EVIDENCE.certify.scores.posteriors["blend"][kept], labels[kept])
    evidence = replace(EVIDENCE, certify=certify)
    refusal = solve(evidence, limit("error", 0.2), limit("confusion", 0.01, "w1", "w2"))

    answer = refusal.model_dump()
    assert (answer["class"], answer["rows_have"], answer["rows_needed"]) == ("w1", have, 299)
    assert refusal.conflict == ["confusion[w1 as w2]"]
    if have:
        assert "no limit under 10.89%" in refusal.detail
        assert 0.1088 < refusal.nearest.constraints[1].max < 0.13
        assert_nearest_is_accepted(evidence, refusal)


def test_lots_are_the_unit_of_a_grouped_model():
    def in_lots(rows):
        return replace(rows, lots=np.arange(len(rows.labels)) // 100)

    evidence = replace(EVIDENCE, tune=in_lots(EVIDENCE.tune), certify=in_lots(EVIDENCE.certify))
    refusal = solve(evidence, limit("error", 0.05))

    assert (refusal.unit, refusal.rows_have, refusal.rows_needed) == ("lots", 35, 59)
    assert_nearest_is_accepted(evidence, refusal)


def test_limits_that_leave_no_room_for_a_margin_ask_for_more_rows():
    evidence = random_evidence(tune=20_000, certify=300)
    least = solve(
        evidence, limit("error", 0.1), costs={"extra_class": 1}, max_subset=1, guarantee="estimated"
    )
    review = least.result.expected_cost - 0.1 + 0.01
    refusal = solve(evidence, limit("error", 0.1), limit("review", review), max_subset=1)

    assert refusal.code == "insufficient_data"
    assert refusal.rows_needed > refusal.rows_have == 300
    assert_nearest_is_accepted(evidence, refusal)


def test_a_limit_on_shipped_parts_counts_the_rows_that_could_get_that_label():
    refusal = solve(EVIDENCE, limit("label_error", 0.0005, said="w2"))
    assert refusal.rows_have == np.count_nonzero(EVIDENCE.certify.labels == 1)
    assert refusal.tightest_limit == pytest.approx(3 / refusal.rows_have, rel=0.01)


def test_limits_that_defeat_the_dual_simplex_are_not_said_to_need_a_coin():
    shares = [
        ("reject", 0, "w2"),
        ("subset", 0.4, "w2"),
        ("subset", 0.05, "w1"),
        ("subset", 0.2, "w2"),
    ]
    refusal = solve(
        random_evidence(661, 3, 600, 1000, 4.0),
        *(limit(*each) for each in shares),
        limit("label_error", 0.05),
        costs={"reject": 1000},
        guarantee="estimated",
    )
    assert refusal.code == "infeasible"
    assert "randomised" not in refusal.detail
