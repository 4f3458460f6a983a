from random import Random

import pytest

from demur.errors import StaleRevision
from demur.rules.solver import Solver
from demur.service.revisions.revising import Preconditions
from tests.lines import policy, switch_model


@pytest.fixture
def during_the_next_solve(monkeypatch):
    def arrange(interruption):
        solve = Solver.solve

        def interrupted(*args, **kwargs):
            monkeypatch.setattr(Solver, "solve", solve)
            interruption()
            return solve(*args, **kwargs)

        monkeypatch.setattr(Solver, "solve", interrupted)

    return arrange


def test_a_put_lands_on_a_model_that_came_while_it_was_solved(
    workers, database_url, mixed_model, during_the_next_solve
):
    during_the_next_solve(lambda: switch_model(database_url, mixed_model))
    revision = workers[0].policies.put(policy(0.3), Preconditions("ann"))
    assert (revision.revision, revision.model, revision.author) == (3, mixed_model.id, "ann")


def test_if_match_catches_a_change_made_during_the_solve(workers, during_the_next_solve):
    here, there = workers
    during_the_next_solve(lambda: there.policies.put(policy(0.2), Preconditions()))
    with pytest.raises(StaleRevision):
        here.policies.put(policy(0.1), Preconditions(expected={1}))
    assert here.active.refresh().revision == 2


def test_what_was_solved_before_gets_no_policy_refused(workers):
    random = Random(0)
    for _ in range(140):  # Rejecting enough rows keeps any of these limits.
        limits = policy(random.uniform(0.02, 0.15), guarantee="estimated")
        workers[0].policies.solve(limits).solution()
