import numpy as np
import pytest

import demur
from demur.backtesting.parts import PartsToPlay
from demur.backtesting.run import Played, Record, Run
from demur.rules.policy.parsing import parse_policy
from tests.backtesting.tables import RUNNING, drifting_scores
from tests.plant import plant_parts


@pytest.fixture(scope="module")
def drifting():
    return drifting_scores()


def play(table, policy=RUNNING, **options):
    options = {"start": 1000, "scores": True, "segments": "press", "batch": 50} | options
    return demur.backtest(table, "label", constraints=policy, **options)


def test_a_running_limit_holds_where_a_certified_rule_does_not(drifting):
    found = play(drifting)
    [running], [fixed] = found.line.limits, found.fixed.limits
    assert running.verdict != "over" == fixed.verdict
    assert running.rate == pytest.approx(found.line.parts["wrong"].mean())
    assert running.rate < 0.1 < 0.3 < fixed.rate
    assert found.line.parts["audit"].equals(found.fixed.parts["audit"])
    assert set(found.line.parts["state"][:400]) == {"normal"}
    assert play(drifting).line.parts.equals(found.line.parts), "One seed gives one run."
    assert play(drifting, delay=300).line.escapes > found.line.escapes


def test_each_segment_has_its_own_true_rate(drifting):
    policy = RUNNING | {"constraints": [{"rate": "error", "max": 0.05, "per": "press"}]}
    found, presses = play(drifting, policy), drifting["press"][1000:].to_numpy()
    for run in found.runs:
        rates = {each.name: each.rate for each in run.limits}
        for press in "AB":
            wrong = run.parts["wrong"][presses == press].mean()
            assert rates[f"error[press={press}]"] == pytest.approx(wrong)
    assert found.line.parts["hold"][presses == "A"].mean() < 0.4


def test_a_class_that_the_line_has_learned_goes_on_counting():
    escapes = {"rate": "confusion", "class": "crack", "as": "ok", "max": 0.1}
    first, later = (
        parse_policy({"constraints": [escapes | each]}) for each in ({}, {"also": ["burn"]})
    )
    revisions = {1: (first, ("ok", "crack")), 2: (later, ("ok", "crack", "burn"))}
    played = [
        Played((label,), False, False, number) for number in (1, 2) for label in ("crack", "ok")
    ]
    parts = PartsToPlay(np.arange(4), (), np.empty((4, 0)), {}, ["crack", "burn"] * 2, [])
    assert Run.of("", parts, Record(first, played, revisions)).limits[0].rate == 2 / 4


def test_the_parts_of_a_stuck_gauge_count_as_held(drifting):
    frozen = drifting.iloc[[*range(1000), *[drifting["ok"].idxmax()] * 200]]
    assert play(frozen).line.parts["hold"][100:].all()


@pytest.mark.slow
def test_a_line_that_learns_holds_fewer_parts_and_keeps_its_segments():
    table = plant_parts(2000, 2, "AB")
    table.loc[600:, "x1"] += 7
    policy = RUNNING | {"constraints": [{"rate": "error", "max": 0.05, "per": "press"}]}
    options = {"start": 500, "scores": False, "members": 2}
    plain, learning = (play(table, policy | {"learn": on}, **options) for on in (False, True))
    assert learning.line.review < plain.line.review / 2
    assert "applied" in {each.result for each in learning.line.refits}
    assert "over" not in {each.verdict for each in learning.line.limits}


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"start": 3000}, "must leave some"),
        ({"start": 1}, "first 1 rows cannot be fitted"),
        ({"delay": -1}, "0 or more"),
    ],
)
def test_bad_input_is_named(drifting, options, fault):
    with pytest.raises(demur.DemurError, match=fault):
        play(drifting, **options)
