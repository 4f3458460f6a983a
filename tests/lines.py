"""Policies, rows and a change of model, for the tests of serving."""

from contextlib import closing

from demur.ledger.database import Database
from demur.ledger.decisions import add_decisions
from demur.ledger.head import lock_head
from demur.model.bundle import pack_bundle
from demur.model.manifest import build_model
from demur.rules.policy.policy import Policy
from demur.service.revisions.solve_result import SolveResult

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
    solve_result = SolveResult.reach(model, Policy(constraints=[]), 60, bundle=pack_bundle(model))
    with closing(Database(url)) as database, database.write() as connection:
        locked = lock_head(connection)
        return solve_result.record(connection, locked, "deploy", None)


def successor(model):
    """Another bundle for the same callers."""
    return build_model(model.schema, model.scorer, model.evidence, {**model.card, "seed": 1})


def log_decisions(database, revision, entries):
    with database.write() as connection:
        return add_decisions(connection, revision, entries)
