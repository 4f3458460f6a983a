"""Logged scores are matched to a later model's classes by name."""

import numpy as np

from demur.ledger.head import read_head
from demur.rules.solver import solve_policy
from demur.service.monitor.windows import DecisionWindow, ScoreView
from demur.service.revisions.revising import Preconditions, RevisionRequest, SolveResult, commit
from tests.api.test_changes_of_limits import renamed
from tests.inspection import parts, send
from tests.lines import policy


def test_a_learned_model_may_have_lost_a_class_and_gained_another(client, database, model):
    logged = send(client, parts(20, seed=1))
    learned = renamed(model, "w1", "w3", "burn")
    solution = solve_policy(learned.evidence, policy(0.2))
    solved = SolveResult(learned, solution.policy, solution)
    commit(database, RevisionRequest("learn", Preconditions()), solved)
    with database.read() as connection:
        view = ScoreView.of(connection, learned, 1, solution.rule)
        rows = DecisionWindow(view).read(connection, view.ids(read_head(connection)))
    expected = [[each["probabilities"].get(name, 0) for name in learned.classes] for each in logged]
    assert np.allclose(rows.scores.posteriors["blend"], expected, atol=1e-4)
