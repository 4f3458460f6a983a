"""What a part of a new class adds to each kind of limit, for each kind of answer."""

import numpy as np
import pytest

from demur.evaluation.losses import NEW_CLASS, losses
from demur.rules.policy.policy import Policy
from demur.rules.problem.limits import compile_limits

CLASSES = ("ok", "crack", "dent")
ANSWERS = [(0,), (1,), (2,), (0, 2), (1, 2), ()]
OPTIONS = [["ok"], ["crack"], ["dent"], ["ok", "dent"], ["crack", "dent"], list(CLASSES)]
CRACK = {"class": "crack"}
MATRIX = [[0, 9, 2], [1, 0, 3], [1, 4, 0], [8, 5, 8], [6, 7, 7], [1, 2, 3]]


def charged(limit, answers=ANSWERS, truths=(NEW_CLASS,) * 6, **more):
    """The fault for each answer, or None where the part is not in the denominator."""
    policy = Policy.model_validate({"constraints": [{"max": 1, **limit}], **more})
    [compiled] = compile_limits(policy, CLASSES)
    members = np.array([np.isin(range(3), answer) for answer in answers])
    [found] = losses(compiled, members, np.array(truths))
    return np.where(found.counts, found.values, None).tolist()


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
    """The stand-ins are a crack and an ok, and the dent between them is charged as a dent."""
    answers, truths = [(0, 2), (0, 2), (1, 2)], [NEW_CLASS, 2, NEW_CLASS]
    assert charged({"matrix": MATRIX}, answers, truths, options=OPTIONS) == [5, 8, 6]
