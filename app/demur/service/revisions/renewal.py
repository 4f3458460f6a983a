"""Puts the classes that a line gained under an earlier release back into its limits."""

from demur.errors import InvalidInput, SolveTimeout, StaleRevision, TooLarge
from demur.ledger.control.revisions import read_active
from demur.ledger.engine.database import Database
from demur.model.model import Model
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.wording import series
from demur.rules.results.results import Refusal
from demur.rules.solver import solve_giving_way, solve_policy
from demur.service.active import load_model
from demur.service.carrying import carried_to, uncounted
from demur.service.revisions.revising import Preconditions, RevisionRequest, SolveResult, commit

_HELD = "Every part is held until you PUT /constraints."


def renew_limits(database: Database, loaded: Model | None, seconds: float) -> list[str]:
    """Solve the active policy again if it leaves out such a class, and say what was done."""
    with database.read() as connection:
        active = read_active(connection)
    model, stored = load_model(database, active.model, loaded), parse_policy(active.policy)
    policy = carried_to(database, model, stored)
    if not (gaps := uncounted(stored, policy)):
        return []
    fault = f"In revision {active.revision}, {series(gaps)}, which the line's model has gained."
    solve = solve_giving_way if model.evidence.is_learned else solve_policy
    try:
        output = solve(model.evidence, policy, seconds)
    except (InvalidInput, SolveTimeout, TooLarge) as error:
        return [f"{fault} {_HELD} {error.detail}"]
    if isinstance(output, Refusal):
        return [f"{fault} {_HELD} {output.detail}"]
    request = RevisionRequest("start", Preconditions(expected=[active.revision]))
    try:
        made = commit(database, request, SolveResult(model.id, policy, output), active)
    except StaleRevision:  # Another replica was first.
        return []
    return [f"{fault} Revision {made.revision} does."] if made else []
