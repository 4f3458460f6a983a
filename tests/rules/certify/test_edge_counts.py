"""Small inputs at which a count, a tie or a scarce class is easily got wrong."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import beta

from demur.rules.rule.answers import decide
from demur.training.fitting import FitOptions, fit_model
from tests.rules.worlds import evidence_of, held_out, limit, random_evidence, scores_of, solve
from tests.tables.generated import scored_parts


def test_one_error_in_49_stays_one():
    sure = np.resize([[0.999, 0.001], [0.001, 0.999]], (49, 2))
    labels = sure.argmax(axis=1)
    labels[0] = 1
    evidence = replace(evidence_of(np.tile(sure, (20, 1))), certify=held_out(sure, labels))
    [error] = solve(evidence, limit("error", 0.1)).result.constraints
    assert error.observed == pytest.approx(1 / 49)
    assert error.bound == pytest.approx(beta.ppf(0.95, 2, 48))
    # With no error the bound would be 5.9%, and a rule that answers every row would pass.
    assert solve(evidence, limit("error", 0.07), costs={"reject": None}).code == "insufficient_data"


@pytest.mark.parametrize("criterion", [None, "prob_mean"])
def test_a_row_on_the_threshold_has_one_answer_alone_and_among_copies(criterion):
    rule = solve(random_evidence(classes=2), costs={"reject": 0.25}, criterion=criterion).rule
    rule = replace(rule, threshold=0.25)

    def kinds(top, copies):
        return set(decide(rule, scores_of(np.tile([top, 1 - top], (copies, 1)))).kind.tolist())

    assert kinds(0.7499, 1) != kinds(0.7501, 1)
    assert kinds(0.75, 1) == kinds(0.75, 1001)


@pytest.mark.parametrize(("rows", "certify_rows"), [(3, 2), (1, 0)])
def test_a_tiny_class_fits_with_a_warning_and_no_limit_on_it_is_certified(rows, certify_rows):
    table = scored_parts(600)[0]
    table = table[(table.label != "crack") | ((table.label == "crack").cumsum() <= rows)]
    model = fit_model(table, "label", FitOptions(scores=True))
    assert "fewer than 10 rows: 'crack'" in model.card["warnings"][0]
    refusal = solve(model.evidence, limit("error", 0.1, "crack"))
    assert (refusal.code, refusal.of, refusal.rows_have) == (
        "insufficient_data",
        "crack",
        certify_rows,
    )
