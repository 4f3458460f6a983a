"""The quick form of `python -m benchmarks.promise`, with no more draws than it takes to tell."""

import json
from itertools import count

import numpy as np
import pytest

from benchmarks.promise.scenarios import SCENARIOS
from benchmarks.promise.sequential import Trial, sequential_test
from benchmarks.promise.simulation import most_breaks, outcomes, rates_without_each_limit
from benchmarks.promise.truth import true_rates
from demur.rules.rule.answers import Answers
from tests.shared import made_once

pytestmark = pytest.mark.slow

DRAWS = 20  # No scenario passes on fewer.
BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}


@pytest.fixture
def trial_of(run_folder):
    def trial_of(name):
        def run(folder):
            (folder / "trial").write_text(json.dumps(sequential_test(outcomes(BY_NAME[name]))))

        folder = made_once(run_folder / f"promise {name}", run)
        return Trial(*json.loads((folder / "trial").read_text()))

    return trial_of


@pytest.mark.parametrize("name", BY_NAME)
def test_certified_rules_are_issued_and_keep_their_limits(trial_of, name):
    passed, seen = trial_of(name)
    assert passed, f"{seen.count('broken')} of {len(seen)} draws broke a limit."
    assert seen.count("refused") <= len(seen) / 2


def test_the_scenarios_together_break_no_more_limits_than_chance_explains(trial_of):
    """This sees an excess that is too small to show in one scenario, if they all have it."""
    seen = [outcome for name in BY_NAME for outcome in trial_of(name).outcomes[:DRAWS]]
    assert seen.count("broken") <= most_breaks(len(seen))


@pytest.mark.parametrize("name", BY_NAME)
def test_every_limit_binds(name):
    limits = [constraint["max"] for constraint in BY_NAME[name].policy["constraints"]]
    assert (rates_without_each_limit(BY_NAME[name], draws=3) > limits).all()


@pytest.mark.parametrize(("risk", "fewest", "most"), [(0.05, 1999, 2000), (0.25, 0, 30)])
def test_the_check_tells_the_stated_risk_from_a_quarter(risk, fewest, most):
    rng = np.random.default_rng(0)
    draws = ("broken" if rng.random() < risk else "kept" for _ in count())
    assert fewest <= sum(sequential_test(draws).passed for _ in range(2000)) <= most


def test_the_check_fails_an_estimated_guarantee():
    assert not sequential_test(outcomes(BY_NAME["overconfident model"], "estimated")).passed


def test_the_check_fails_lots_taken_for_independent_rows():
    """About a quarter of these draws break the limit."""
    assert not sequential_test(outcomes(BY_NAME["uneven lots"], declare_lots=False)).passed


@pytest.mark.parametrize(
    ("constraint", "rate"),
    [
        ({"rate": "error"}, (0.3 + 0.4) / 3),
        ({"rate": "error", "class": "c"}, (0.1 + 0.3) / 0.65),
        ({"rate": "indecision"}, 0.6 / 3),
        ({"rate": "review"}, 2 / 3),
        ({"rate": "confusion", "class": "b", "as": "a"}, 0.2 / 0.75),
        ({"rate": "label_error"}, 0.3),
        ({"rate": "set_size"}, 7 / 3),
    ],
)
def test_the_truth_is_as_worked_out_by_hand(constraint, rate):
    joint = np.array([[0.7, 0.2, 0.1, 0], [0.3, 0.3, 0.3, 0.1], [0.25] * 4]) / 3
    members = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0]], dtype=bool)
    none = np.zeros(3, dtype=bool)
    answers = Answers(np.arange(3), members, none, 3 * joint, none)
    assert true_rates({"constraints": [constraint]}, answers, joint) == pytest.approx([rate])
