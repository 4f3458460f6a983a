from random import Random

import pytest

from demur.errors import InvalidInput, StaleRevision
from demur.rules.policy.policy import Policy
from demur.rules.solver import solve_policy
from demur.service.revisions.revising import Preconditions
from tests.lines import policy, switch_model


def test_a_put_lands_on_a_model_that_came_while_it_was_solved(
    workers, database_url, mixed_model, during_the_next_task
):
    during_the_next_task(lambda: switch_model(database_url, mixed_model))
    revision = workers[0].policies.put(policy(0.3), Preconditions("ann"))
    assert (revision.revision, revision.model, revision.author) == (3, mixed_model.id, "ann")


def test_if_match_catches_a_change_made_during_the_solve(workers, during_the_next_task):
    here, there = workers
    during_the_next_task(lambda: there.policies.put(policy(0.2), Preconditions()))
    with pytest.raises(StaleRevision):
        here.policies.put(policy(0.1), Preconditions(expected={1}))
    assert here.active.refresh().revision == 2


def test_a_child_finds_the_same_rule_whatever_it_solved_before(workers, model, mixed_model):
    random = Random(0)
    for each in (model, model, mixed_model, model, model):
        limits = policy(random.uniform(0.02, 0.15), guarantee="estimated")
        rule = workers[0].solver.solve(each, limits).output.rule
        assert rule.to_dict() == solve_policy(each.evidence, limits).rule.to_dict()


def test_an_error_keeps_its_field_on_the_way_from_the_child(workers, model):
    unknown = Policy.model_validate({"constraints": [{"rate": "error", "class": "w9", "max": 0.1}]})
    with pytest.raises(InvalidInput, match="w9") as raised:
        workers[0].solver.solve(model, unknown)
    assert raised.value.facts["field"].startswith("constraints.0")
