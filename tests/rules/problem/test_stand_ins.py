"""What a part of a new class adds to each kind of limit, for each kind of answer."""

import numpy as np
import pytest

from demur.rules.policy.policy import Policy
from demur.rules.problem.problem import compile_rates
from demur.rules.problem.stand_ins import NEW_CLASS, with_stand_ins
from demur.rules.running.limit import partwise_limits

CLASSES = ("ok", "crack", "dent")
ANSWERS = [(0,), (1,), (2,), (0, 2), (1, 2), ()]
OPTIONS = [["ok"], ["crack"], ["dent"], ["ok", "dent"], ["crack", "dent"], list(CLASSES)]
CRACK = {"class": "crack"}
MATRIX = [[0, 9, 2], [1, 0, 3], [1, 4, 0], [8, 5, 8], [6, 7, 7], [1, 2, 3]]


def charged(limit, **more):
    """The fault for each answer, or None where the part is not in the denominator."""
    policy = Policy.model_validate({"constraints": [{"max": 1, **limit}], **more})
    [partwise] = partwise_limits(policy, CLASSES).values()
    counts = [
        np.array(partwise.counts(answer))[:, partwise.charged_as(answer, NEW_CLASS)]
        for answer in ANSWERS
    ]
    return [fault if counted else None for fault, counted in counts]


@pytest.mark.parametrize("menu", [{}, {"options": OPTIONS}], ids=["ranked", "listed"])
@pytest.mark.parametrize(
    ("limit", "faults"),
    [
        ({"rate": "error"}, [1, 1, 1, 1, 1, 0]),
        ({"rate": "label_error"}, [1, 1, 1, None, None, None]),
        ({"rate": "label_error", "as": "ok"}, [1, None, None, None, None, None]),
        ({"rate": "confusion", "as": "ok", **CRACK}, [1, None, None, None, None, None]),
        ({"rate": "error", **CRACK}, [1, None, 1, 1, None, None]),
        ({"rate": "error", "class": ["crack", "dent"]}, [1, 1, 1, 1, None, None]),
        ({"rate": "review"}, [0, 0, 0, 1, 1, 1]),
        ({"rate": "review", **CRACK}, [None] * 6),
        ({"rate": "indecision"}, [0] * 6),
        ({"rate": "set_size"}, [1, 1, 1, 2, 2, 3]),
        ({"terms": [{"rate": "error", "weight": 2}, {"rate": "review"}]}, [2, 2, 2, 3, 3, 1]),
        (
            {"terms": [{"rate": "error", **CRACK}, {"rate": "reject", **CRACK}]},
            [1, None, 1, 1, None, None],
        ),
    ],
)
def test_it_is_a_fault_wherever_its_answer_could_be_one(limit, faults, menu):
    assert charged(limit, **menu) == faults


def test_a_matrix_charges_the_worst_class_outside_the_answer():
    assert charged({"matrix": MATRIX}, options=OPTIONS) == [9, 3, 4, 5, 6, 3]


def test_other_rows_keep_their_class():
    policy = Policy.model_validate({"constraints": [{"rate": "error", "max": 1}]})
    menu, [rate] = compile_rates(policy, CLASSES)
    choice = menu.repeat((0, 2), 3)
    choice.members[2] = False, True, True
    labels = np.array([NEW_CLASS, 2, NEW_CLASS])
    assert with_stand_ins(menu, rate.means[0], choice, labels).tolist() == [1, 2, 0]
