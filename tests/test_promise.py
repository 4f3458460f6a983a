"""The quick form of `python -m benchmarks.promise`: few draws of each scenario, judged together."""

import numpy as np
import pytest

from benchmarks.promise.scenarios import SCENARIOS
from benchmarks.promise.simulation import most_breaks, rates_without_each_limit, simulate
from benchmarks.promise.truth import true_rates
from demur.rules.rule.answers import Answers

pytestmark = pytest.mark.slow

DRAWS = 20
BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}


def test_certified_rules_are_issued_and_keep_their_limits():
    records = {name: simulate(scenario, DRAWS) for name, scenario in BY_NAME.items()}
    for name, record in records.items():
        assert record.issued >= DRAWS / 2, name
        assert record.broken <= most_breaks(DRAWS, 0.001 / len(records)), name
    assert sum(record.broken for record in records.values()) <= most_breaks(DRAWS * len(records))


@pytest.mark.parametrize("name", BY_NAME)
def test_every_limit_binds(name):
    limits = [constraint["max"] for constraint in BY_NAME[name].policy["constraints"]]
    assert (rates_without_each_limit(BY_NAME[name], draws=3) > limits).all()


def test_the_check_fails_an_estimated_guarantee():
    assert simulate(BY_NAME["overconfident model"], DRAWS, "estimated").broken > most_breaks(DRAWS)


def test_the_check_fails_lots_taken_for_independent_rows():
    assert simulate(BY_NAME["correlated lots"], 60, declare_lots=False).broken > most_breaks(60)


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
    answers = Answers(np.arange(3), members, np.zeros(3, dtype=bool), 3 * joint)
    assert true_rates({"constraints": [constraint]}, answers, joint) == pytest.approx([rate])
