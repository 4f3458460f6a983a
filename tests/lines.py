"""Policies, rows and a change of model, for the tests of serving."""

from contextlib import closing

from demur.ledger.engine.database import Database
from demur.model.bundle.manifest import build_model
from demur.rules.policy.policy import Policy
from demur.rules.solver import solve_policy
from demur.service.revisions.revising import Preconditions, RevisionRequest, SolveResult, commit

ROW = {"features": {"x1": 0.5, "x2": -0.25}}
IMPOSSIBLE = {
    "constraints": [{"rate": "error", "max": 0}, {"rate": "review", "max": 0}],
    "guarantee": "estimated",
}


def limits(error, **more):
    return {"constraints": [{"rate": "error", "max": error}], **more}


def policy(error, **more):
    return Policy.model_validate(limits(error, **more))


def switch_model(url, model):
    """Make `model` the active one behind the back of every worker, as another process would."""
    solution = solve_policy(model.evidence, Policy(constraints=[]))
    solved = SolveResult(model, solution.policy, solution, is_stated=None)
    with closing(Database(url)) as database:
        return commit(database, RevisionRequest("deploy", Preconditions()), solved)


def successor(model):
    """Another bundle for the same callers."""
    return build_model(model.schema, model.scorer, model.evidence, {**model.card, "seed": 1})
