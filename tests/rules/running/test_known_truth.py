"""The promise against known truth, and planted bugs that the same check must catch."""

from copy import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.promise.simulation import most_breaks
from benchmarks.running.line import Line
from benchmarks.running.scenarios import SCENARIOS, Scenario, hides_from_screening, policy, supply
from demur.rules.running.account import Account
from demur.rules.running.charges import charge, choose_stakes
from demur.service.budget import entries

BY_NAME = {each.name: replace(each, lot=100, parts=2_000) for each in SCENARIOS}
# An unbiased estimate strays further with every fault, and so needs many to be caught.
MANY_FAULTS = Scenario(
    "many faults",
    hides_from_screening,
    [policy({"rate": "error", "max": 0.5})],
    lot=1_000,
    parts=12_000,
)


def breaks(scenario, runs):
    """In how many runs the tight bound broke, and in how many the promise."""
    return np.sum([(line.broke_bound, line.broke_promise) for line in scenario.runs(runs)], axis=0)


@pytest.mark.parametrize("audit", [0.02, 0.1, 0.5, 0.99])
@pytest.mark.parametrize("span", [1.0, 3.0])
def test_the_factor_of_the_proof_has_mean_one(audit, span):
    excess = np.linspace(-span, span, 9)
    [stake] = choose_stakes(choose_stakes((), 2 * audit, span), audit, span)  # The highest allowed.
    audited = np.exp(stake * (excess - charge(excess, audit, stake)))
    assert audit * audited + (1 - audit) * np.exp(stake * excess) == pytest.approx(np.ones(9))


@pytest.mark.parametrize(
    ("scenario", "runs"),
    [
        (MANY_FAULTS, 24),
        (BY_NAME["outcomes come late"], 8),
        (BY_NAME["faults are never reported"], 8),
    ],
    ids=lambda each: getattr(each, "name", None),
)
def test_the_promise_breaks_no_more_often_than_its_confidence_allows(scenario, runs):
    assert breaks(scenario, runs).max() <= most_breaks(runs)


def test_the_check_catches_a_find_that_is_charged_only_what_it_stands_for(monkeypatch):
    monkeypatch.setattr(entries, "charge", lambda excess, audit, stake: excess / audit)
    assert breaks(MANY_FAULTS, 24)[0] > most_breaks(24)


def test_the_check_catches_an_overdue_audit_that_is_taken_for_good(monkeypatch):
    def upside_down(table, limit, *given, add=entries._add_inspections):
        """An awaited audit gets the class that costs least, and not most."""
        wrong = copy(limit)
        vars(wrong)["excess"] = lambda answers: -limit.excess(answers)
        add(table, wrong, *given)

    monkeypatch.setattr(entries, "_add_inspections", upside_down)
    assert breaks(BY_NAME["faults are never reported"], 8).min() > most_breaks(8)


def test_the_check_catches_a_line_that_never_screens(monkeypatch):
    monkeypatch.setattr(Account, "reviewed", lambda account, limit: account)
    assert breaks(BY_NAME["turns sure and wrong"], 8)[1] > most_breaks(8)


def uneven_line(seed, sure_chance, other_chance):
    """The floor is 5%. Every fault hides among the parts that the model is surest of."""
    rng = np.random.default_rng(seed)
    line = Line(uneven_revision(), 8_000, rng)
    while line.sent < 8_000:
        points, truths = supply().draw(1_000, 0.5 * (line.state != "screening"), rng)
        is_sure = np.isin(points, supply()._sure)
        line.send(points, truths, np.where(is_sure, sure_chance, other_chance))
    return line


@cache
def uneven_revision():
    return supply().revision(policy({"rate": "error", "max": 0.3}, audit=0.05))


@pytest.mark.parametrize("chances", [(0.05, 0.9), (0.9, 0.05), (1.0, 0.3)], ids=str)
def test_audits_whose_chances_differ_keep_the_promise_and_estimate_the_faults(chances):
    lines = [uneven_line(seed, *chances) for seed in range(20)]
    assert sum(line.broke_bound or line.broke_promise for line in lines) <= most_breaks(20)
    faults = sum(line.excess + 0.3 * line.sent for line in lines)
    assert sum(line.account.faults for line in lines) == pytest.approx(faults, rel=0.05)
    charged = sum(line.account.excess + 0.3 * line.sent for line in lines)
    assert charged < (1.25 if chances[0] == 0.05 else 1.05) * faults  # Likelier finds cost less.


def test_the_check_catches_a_find_that_is_charged_by_the_mean_chance(monkeypatch):
    def by_the_mean(excess, audit, stake):
        return charge(excess, audit.mean(), stake)

    monkeypatch.setattr(entries, "charge", by_the_mean)
    assert sum(uneven_line(seed, 0.05, 0.9).broke_bound for seed in range(8)) > most_breaks(8)
