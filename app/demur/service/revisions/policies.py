"""A worker's previews and changes of the policy."""

from demur.ledger.control.revisions import Revision, read_revision
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Forecast, Refusal, Solution
from demur.service.accounts import with_debts
from demur.service.active import Active, load_model
from demur.service.revisions.revising import (
    Preconditions,
    RevisionRequest,
    Solve,
    SolveResult,
    revise,
)
from demur.service.revisions.solver import Solver


class Policies:
    """Every method blocks for a solve, and may be called from any thread."""

    def __init__(self, active: Active, solver: Solver) -> None:
        self._database, self._active, self._solver = solver.database, active, solver

    def preview(
        self, policy: Policy, *, certify: bool
    ) -> tuple[str, Solution | Forecast | Refusal]:
        """The active model's id, and what the solver makes of the policy on it."""
        model, solver = self._active.refresh().model, self._solver
        output = solver.solve(model, policy).output if certify else solver.forecast(model, policy)
        if isinstance(output, Refusal):
            return model.id, output
        with self._database.read() as connection:
            return model.id, with_debts(connection, output)

    def solving(self, policy: Policy, is_stated: bool = True) -> Solve:
        """Solves `policy` on the model of whichever revision it is to replace."""

        def solve(active: Revision) -> SolveResult:
            model = load_model(self._database, active.model, self._active.refresh().model)
            return self._solver.solve(model, policy, is_stated)

        return solve

    def put(self, policy: Policy, preconditions: Preconditions) -> Revision:
        """Make `policy` the active one."""
        return revise(self._database, RevisionRequest("put", preconditions), self.solving(policy))

    def restore(
        self, number: int, preconditions: Preconditions, note: str | None = None
    ) -> Revision:
        """An earlier revision's policy, solved on the active model, as a new revision."""
        with self._database.read() as connection:
            earlier = read_revision(connection, number)
        policy = parse_policy(earlier.policy if note is None else earlier.policy | {"note": note})
        request = RevisionRequest("restore", preconditions)
        return revise(self._database, request, self.solving(policy, earlier.stated))
