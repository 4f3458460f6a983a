"""A statement's bounds against known truth. A low confidence makes few runs enough to tell."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom, sem

from benchmarks.statement import simulation
from benchmarks.statement.lines import LINES, PARTS, UNEVEN
from benchmarks.statement.simulation import count_mistakes, estimate_errors
from demur.evaluation import sums
from demur.evaluation.losses import UNKNOWN
from demur.evaluation.verdicts import LimitRecord

RUNS, CONFIDENCE = 60, 0.8
MOST = binom.ppf(0.99, RUNS, 1 - CONFIDENCE)


def worst(line):
    counts = count_mistakes(line, RUNS, CONFIDENCE, looks=1)
    del counts["usual"]
    return max(counts.values(), default=0)


@pytest.mark.parametrize(
    "line",
    [
        "hides after each find",
        "changes limits every 100 parts",
        "half of those never come",
        "customers return most faults",
        *UNEVEN,
    ],
)
def test_the_bounds_hold_as_often_as_stated(line):
    assert worst(line) <= MOST


def test_a_bound_that_ignores_the_risk_is_caught(monkeypatch):
    monkeypatch.setattr(sums, "_invert", lambda _stakes, charged, _risk: float(charged.min()))
    assert worst("hides after each find") > MOST


def test_a_bound_that_forgets_missing_audits_is_caught(monkeypatch):
    parts_of = simulation.parts_of

    def forgetting(log, end):
        parts = parts_of(log, end)
        return replace(parts, audited=parts.truths != UNKNOWN)

    monkeypatch.setattr(simulation, "parts_of", forgetting)
    assert worst("half of those never come") > MOST


@pytest.mark.parametrize("line", UNEVEN)
def test_an_estimate_weighs_each_audit_by_its_own_chance(line):
    errors = estimate_errors(line, RUNS)
    weighted, plain = np.abs(errors.mean(axis=0)) / sem(errors)
    assert weighted < 3 and plain > 10


@pytest.mark.parametrize("rate", simulation.RATES)
def test_a_period_may_be_added_in_pieces(rate):
    log = LINES["faults go where the audits are not"](np.random.default_rng(0))
    parts, record = simulation.parts_of(log, PARTS), LimitRecord()
    for rows in np.array_split(np.arange(PARTS), 7):
        record.add(simulation.limit_of(rate, log.limit[0]), parts[rows])
    whole = simulation.judge(parts, log.limit, rate, CONFIDENCE)
    assert np.array(record.judge(CONFIDENCE)[1:5]) == pytest.approx(np.array(whole[1:5]))
