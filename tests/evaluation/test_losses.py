import numpy as np
import pytest

from demur.evaluation.estimates import weighted_rate
from demur.evaluation.losses import UNKNOWN, losses, losses_by_class, truths_of, wrong_answers
from demur.rules.policy.policy import Policy
from demur.rules.problem.limits import compile_limits
from demur.tables.schema.segments import NO_SEGMENTS, Segments

CLASSES = ["ok", "crack", "dent"]
OK, CRACK, REJECT = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 0]], bool)
CONSTRAINTS = [
    {"rate": "error"},
    {"rate": "error", "class": "crack", "also": ["dent"]},
    {"rate": "label_error", "as": "ok"},
    {"rate": "confusion", "class": "crack", "as": "ok"},
    {"rate": "workload"},
    {"rate": "set_size", "max": 2},
    {"terms": [{"rate": "error", "class": "crack", "weight": 3}, {"rate": "reject"}]},
]


def limits_of(constraint, segments=NO_SEGMENTS, **policy):
    policy = Policy.model_validate({"constraints": [{"max": 0.1} | constraint], **policy})
    return compile_limits(policy, CLASSES, segments)


def shown(found):
    [each] = found
    return np.where(each.counts, np.nan_to_num(each.values, nan=-1), None).tolist()


@pytest.mark.parametrize("options", [None, [["ok"], ["crack"], ["ok", "dent"], CLASSES]])
@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_the_mean_loss_is_the_rate_that_the_solver_keeps(constraint, options):
    [limit], rng = limits_of(constraint, options=options), np.random.default_rng(0)
    menu, truths = limit.menu, rng.integers(3, size=300)
    weights = rng.random((len(limit.rate.means[0].charges), 300, 3))
    weights[0], weights[5:7] = 0, weights[5:7] / 9
    choice = menu.choose(weights, rng.dirichlet([1, 1, 1], 300), rng.random(300) < 0.1)
    kinds, answers = menu.unfold(choice)
    assert set(kinds) == {0, 1, 2}
    mass = np.eye(3)[truths]
    solved = limit.rate.value(menu.tally(choice, mass), mass.sum(axis=0), None)
    found = losses(limit, answers, truths)
    assert weighted_rate(found) == pytest.approx(solved)
    for each, table in zip(found, losses_by_class(limit, answers), strict=True):
        assert (table.values[np.arange(300), truths] == each.values).all()
        assert each.least <= each.values[each.counts].min() <= each.values.max() <= each.most
    for mean, table in zip(limit.split(), losses_by_class(limit, answers), strict=True):
        assert mean.excess(answers) == pytest.approx(table.values - limit.max * table.counts)


def test_a_part_with_no_outcome_is_known_only_where_its_answer_tells():
    answers, truths = np.stack([OK, OK, REJECT]), truths_of(["crack", None, None], CLASSES)
    assert truths.tolist() == [1, UNKNOWN, UNKNOWN]
    [error], [review] = limits_of({"rate": "error"}), limits_of({"rate": "review"})
    assert shown(losses(error, answers, truths)) == [1, -1, -1]
    assert shown(losses(review, answers, truths)) == [0, 0, 1]


def test_a_wrong_answer_is_a_fault_under_error():
    answers = np.repeat(np.stack([OK, CRACK, OK | CRACK, REJECT]), 5, axis=0)
    truths = np.tile(truths_of([*CLASSES, "burr", None], CLASSES), 4)
    [error] = losses(*limits_of({"rate": "error"}), answers, truths)
    assert (wrong_answers(answers, truths) == (error.values == 1)).all()


def test_other_segments_do_not_count():
    first, _ = limits_of({"rate": "error", "per": "press"}, Segments.of({"press": ["A", "B"]}))
    cells = first.cells_of([{"press": "A"}, {"press": "B"}, None, {"press": "A"}])
    found = losses(first, np.stack([OK] * 4), np.ones(4, int), cells)
    assert shown(found) == [1, None, None, 1]
    unanswered = losses(first, np.stack([OK] * 4), np.full(4, UNKNOWN), cells)
    assert shown(unanswered) == [-1, None, None, -1]
