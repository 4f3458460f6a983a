from dataclasses import replace

import pytest

from demur.errors import InvalidInput, ModelMismatch, PolicyRefused
from demur.ledger.control.bundles import has_bundle
from demur.model.bundle.manifest import build_model
from demur.rules.policy.policy import Policy
from demur.rules.solver import solve_policy
from demur.service.models.deploying import deploy_model
from demur.service.predict.requests import DecisionRequest, Item
from demur.service.revisions import solver
from demur.service.revisions.revising import Preconditions
from tests.lines import IMPOSSIBLE, ROW, policy, successor


def with_schema(model, **changes):
    return build_model(replace(model.schema, **changes), model.scorer, model.evidence, model.card)


def test_the_active_limits_are_solved_anew_on_the_new_model(workers, model):
    here, there = workers
    before = here.policies.put(policy(0.1, note="new supplier"), Preconditions("ann"))
    revision = deploy_model(here.database, successor(model), note="March").revision
    assert (revision.revision, revision.cause) == (3, "deploy")
    assert revision.policy == before.policy | {"note": "March"}
    assert there.active.refresh().model.id == revision.model != model.id


def test_a_dry_run_and_a_refusal_change_nothing(workers, model):
    database, new = workers[0].database, successor(model)
    assert deploy_model(database, new, policy(0.1), dry_run=True).revision is None
    with pytest.raises(PolicyRefused):
        deploy_model(database, new, Policy.model_validate(IMPOSSIBLE))
    with database.read() as connection:
        assert (workers[0].active.refresh().revision, has_bundle(connection, new.id)) == (1, False)


def test_a_model_that_would_break_callers_takes_force(workers, model, mixed_model):
    database = workers[0].database
    swapped = with_schema(model, features=model.schema.features[::-1])
    for new, cause in ((swapped, "another order"), (mixed_model, "lacks the features.*classes")):
        with pytest.raises(ModelMismatch, match=f"{cause}.*--force"):
            deploy_model(database, new)
    on_w1 = Policy.model_validate({"constraints": [{"rate": "error", "class": "w1", "max": 0.2}]})
    workers[0].policies.put(on_w1, Preconditions())
    with pytest.raises(InvalidInput, match=r"w1.*--constraints"):
        deploy_model(database, mixed_model, force=True)
    assert deploy_model(database, mixed_model, policy(0.3), force=True).revision.revision == 3


def test_an_ignored_column_may_go_unless_callers_send_it(workers, model):
    database = workers[0].database
    deploy_model(database, with_schema(model, ignored=("serial",)))
    assert deploy_model(database, model, dry_run=True).differences == []
    workers[0].decide([DecisionRequest([Item(ROW["features"] | {"serial": 7})], "single")])
    with pytest.raises(ModelMismatch, match="serial"):
        deploy_model(database, model)


def test_limits_put_during_the_solve_are_the_ones_carried_over(workers, model, monkeypatch):
    def interrupted(*args):
        monkeypatch.setattr(solver, "solve_policy", solve_policy)
        workers[1].policies.put(policy(0.2), Preconditions())
        return solve_policy(*args)

    monkeypatch.setattr(solver, "solve_policy", interrupted)
    revision = deploy_model(workers[0].database, successor(model)).revision
    assert (revision.revision, revision.policy["constraints"][0]["max"]) == (3, 0.2)
