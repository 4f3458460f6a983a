"""Solves the active policy on a shadow, where a policy that does not suit it is no error."""

from dataclasses import dataclass

from demur.errors import InvalidInput, SolveTimeout, TooLarge
from demur.ledger.engine.database import Database
from demur.model.model import Model
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Refusal, Solution
from demur.rules.solver import solve_policy
from demur.service.carrying import carried_to


@dataclass(frozen=True)
class Unsolved:
    """Why the shadow has no rule, as the error that a promotion would meet."""

    code: str
    detail: str


def solve_for_shadow(
    database: Database, model: Model, policy: Policy, seconds: float
) -> Solution | Unsolved:
    try:
        output = solve_policy(model.evidence, carried_to(database, model, policy), seconds)
    except (InvalidInput, TooLarge, SolveTimeout) as error:
        return Unsolved(error.code, error.detail)
    return Unsolved(output.code, output.detail) if isinstance(output, Refusal) else output
