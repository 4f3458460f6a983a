"""The figures behind the page, against counts made in another way."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from demur.demos import three_classes
from demur.model.evidence import HeldOut
from demur.reports import calibration, decision_map, frontier, ranking
from demur.reports.confusion import tabulate
from demur.reports.frontier import solve_example
from demur.reports.summary import summarise
from demur.rules.certify.tightest_limits import tightest_limits
from demur.rules.policy.policy import Policy
from demur.rules.rule.menu import KINDS
from demur.rules.solver import forecast_policy, solve_policy
from tests.lines import policy
from tests.reports.subjects import bare_model, under

FREE = Policy(constraints=[])


def spoiled(evidence):
    """The same evidence, but each certify row has the class of the one before."""
    certify = replace(evidence.certify, labels=np.roll(evidence.certify.labels, 1))
    return replace(evidence, certify=certify)


def test_the_confusion_table_counts_every_row_once(model):
    subject = under(model, policy(0.02, costs={"reject": 0.45, "extra_class": 0.3}))
    expected = np.zeros((3, 6), int)
    answers = subject.answers
    for truth, kind, members in zip(
        model.evidence.certify.labels, answers.kind, answers.members, strict=True
    ):
        columns = {"label": members.argmax(), "subset": 3 if members[truth] else 4, "reject": 5}
        expected[truth, columns[KINDS[kind]]] += 1
    rows = tabulate(subject).classes
    counts = [[*row.labels, row.subset_right, row.subset_wrong, row.rejects] for row in rows]
    assert counts == expected.tolist()
    assert expected[:, 3].any() and expected[:, 5].any()

    summary, result = summarise(subject), subject.result
    assert summary.counts["wrong"] == sum(row.wrong for row in rows)
    assert summary.shares["wrong"].value == pytest.approx(result.constraints[0].observed)
    assert summary.shares["subset"].value == pytest.approx(result.shares.subset)


def test_calibration_of_rows_worked_by_hand():
    posterior = np.array([[0.65, 0.35]] * 4 + [[0.0, 1.0]] * 6)
    found = calibration.measure(posterior, np.array([0, 1, 1, 1] + [1] * 6))
    assert [(band.start, band.right.rows, band.right.value) for band in found.bands] == [
        (0.6, 4, 1 / 4),
        (0.9, 6, 6 / 6),
    ]
    assert (found.claimed, found.observed, found.gap) == pytest.approx((0.86, 0.7, 0.16))
    assert found.bands[0].right.interval == pytest.approx(tuple(binomtest(1, 4).proportion_ci()))


def test_tied_scores_give_a_flat_curve():
    curve = ranking.curve("tied", np.ones(4), np.array([True, False, False, True]))
    assert (curve.area, curve.coverage.tolist(), curve.risk.tolist()) == (0.5, [0, 1], [0.5, 0.5])


def test_tightest_limits_count_lots_and_name_a_class_with_no_row():
    evidence = bare_model("abc", rows=118).evidence
    labels = np.zeros(118, np.int64)
    certify = HeldOut(evidence.certify.scores, labels, lots=np.arange(118) // 2)
    in_lots = replace(evidence, tune=certify, certify=certify)
    first, second, _, together = tightest_limits(in_lots, 0.95)
    assert (first.units, together.units) == (59, 59)
    assert first.limit == pytest.approx(0.0565, abs=2e-4)  # As many rows would show 0.0496.
    assert (second.units, second.limit) == (0, None)


def test_the_frontier_owes_nothing_to_the_certify_rows(model):
    def review(evidence):
        results = [(each.tested, each.estimated) for each in frontier.trace(evidence, FREE)]
        assert {result.measured_on for pair in results for result in pair if result} == {"tune"}
        return [[result and 1 - result.shares.label for result in pair] for pair in results]

    honest = review(model.evidence)
    assert honest == review(spoiled(model.evidence))
    assert honest[0][1] > 0.3 > honest[-1][1]


def test_a_limit_that_would_be_refused_has_no_forecast(model):
    evidence, limit = model.evidence, frontier.tune_error(model.evidence, FREE) + 0.002
    doubtful = policy(limit, max_subset=1, costs={"reject": None})
    assert forecast_policy(evidence, doubtful).result.warnings
    assert frontier.forecast(evidence, doubtful) is None
    assert frontier.forecast(evidence, doubtful.with_limit(0, 0.3)).shares.label == 1


def test_a_frontier_that_is_out_of_time_is_left_out(model, monkeypatch):
    monkeypatch.setattr(frontier, "_SECONDS", 0)
    assert frontier.trace(model.evidence, FREE) == []


def test_comparisons_are_never_made_on_the_certify_rows(model):
    assert under(model, FREE).explored.rows is model.evidence.tune


def test_the_example_policy_is_tested_once(model, monkeypatch):
    tested = []

    def counting(evidence, policy):
        if policy.constraints:
            tested.append(policy)
        return solve_policy(evidence, policy)

    monkeypatch.setattr("demur.reports.frontier.solve_policy", counting)
    solution = solve_example(model.evidence)
    assert solution.result.constraints[0].bound <= solution.policy.constraints[0].max
    assert solve_example(spoiled(model.evidence)).policy == FREE
    assert tested == [solution.policy] * 2


@pytest.mark.parametrize("criterion", [None, "logit_mean"])
def test_the_map_agrees_with_the_true_densities(model, criterion):
    plane = decision_map.sample_plane(under(model, policy(0.05, criterion=criterion)))
    x = three_classes.sample(500, seed=3)[["x1", "x2"]].to_numpy()
    columns = np.abs(x[:, :1] - plane.across).argmin(axis=1)
    regions = plane.regions[np.abs(x[:, 1:] - plane.up).argmin(axis=1), columns]
    truth, labelled = three_classes.true_posterior(x), regions >= 0
    assert (regions == truth.argmax(axis=1))[labelled].mean() > 0.95
    assert truth[~labelled].max(axis=1).mean() < 0.8 < truth[labelled].max(axis=1).mean()
    assert plane.regions[0, 0] == decision_map.NOVEL
