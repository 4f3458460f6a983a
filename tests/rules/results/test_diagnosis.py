"""`infeasible` takes clear evidence, and a want of rows is told in what can be gathered."""

import re
from dataclasses import replace

import numpy as np
import pytest

from demur.rules import solver
from demur.rules.results.results import Refusal
from tests.rules.worlds import held_out, limit, random_evidence, solve


@pytest.fixture(autouse=True)
def without_nearest(monkeypatch):
    monkeypatch.setattr(solver, "propose", lambda *_: None)


def first_rows(evidence, rows):
    def cut(part, count):
        return held_out(part.scores.posteriors["blend"][:count], part.labels[:count])

    return replace(evidence, tune=cut(evidence.tune, rows), certify=cut(evidence.certify, 2 * rows))


def least_review(error):
    plenty = random_evidence(99, classes=3, tune=20_000, certify=10)
    fields = {"max_subset": 1, "guarantee": "estimated"}
    return solve(plenty, limit("error", error), limit("review", 1), **fields).result.constraints[1]


@pytest.mark.parametrize("seed", range(3))
def test_limits_that_can_just_be_kept_are_never_called_infeasible(seed):
    limits = limit("error", 0.08), limit("review", least_review(0.08).expected + 0.002)
    evidence = random_evidence(seed, classes=3, tune=400, certify=800)
    outputs = [solve(first_rows(evidence, n), *limits, max_subset=1) for n in range(40, 400, 45)]
    refusals = [each for each in outputs if isinstance(each, Refusal)]

    assert len(refusals) >= 6
    assert {(each.code, each.undecided) for each in refusals} == {("insufficient_data", True)}
    assert all("cannot tell" in each.detail for each in refusals)
    assert all(each.rows_needed > each.rows_have for each in refusals)


def test_limits_out_of_reach_become_infeasible_once_the_rows_can_tell():
    evidence = random_evidence(classes=3, tune=3000, certify=6000)
    limits = limit("error", 0.06), limit("review", 0.15)
    refusals = [solve(first_rows(evidence, n), *limits, max_subset=1) for n in (30, 45, 1500, 3000)]

    assert [each.undecided for each in refusals] == [True, True, False, False]
    assert [each.code for each in refusals] == 2 * ["insufficient_data"] + 2 * ["infeasible"]


def test_a_limit_that_only_lacks_rows_is_not_in_doubt():
    refusal = solve(random_evidence(certify=50), limit("error", 0.01))
    assert (refusal.code, refusal.undecided) == ("insufficient_data", False)


@pytest.mark.parametrize("rate", [limit("error", 0.1), {"terms": [{"rate": "error"}], "max": 0.1}])
def test_certify_rows_far_over_a_limit_are_not_said_to_be_too_few(rate):
    evidence = random_evidence()
    shuffled = replace(evidence.certify, labels=np.roll(evidence.certify.labels, 1))
    refusal = solve(replace(evidence, certify=shuffled), rate, limit("review", 0.6))
    assert refusal.code == "infeasible" and "more than chance" in refusal.detail


def test_a_recalibrated_model_counts_in_audits_even_with_no_row_of_the_class():
    evidence = replace(random_evidence(certify=100), table_rows=None, audits=200)
    relabelled = replace(evidence.certify, labels=evidence.certify.labels.clip(1))
    for each in (evidence, replace(evidence, certify=relabelled)):
        refusal = solve(each, limit("error", 0.01, "w1"))
        assert (refusal.audits_have, refusal.table_rows_needed) == (200, None)
        assert refusal.audits_needed == pytest.approx(299 / 0.25 / 0.5, rel=0.15)
        assert f"{refusal.audits_needed:,} answered audits" in refusal.detail


@pytest.mark.parametrize(
    ("rate", "fields", "advised"),
    [
        ("review", {}, {"max_subset", "costs.reject"}),
        ("review", {"max_subset": 1}, {"costs.reject"}),
        ("review", {"costs": {"reject": None}}, {"max_subset"}),
        ("subset", {}, {"max_subset"}),
        ("reject", {"criterion": "prob_mean"}, {"criterion", "costs.reject"}),
        ("subset", {"options": [["w1"], ["w2"], ["w1", "w3"]]}, {"options"}),
    ],
)
def test_a_limit_of_zero_is_told_only_what_is_left_to_turn_off(rate, fields, advised):
    refusal = solve(random_evidence(tune=300, certify=300), limit(rate, 0), **fields)
    assert set(re.findall("`(.*?)`", refusal.detail)) == advised
