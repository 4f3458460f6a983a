"""A worker's previews and changes of the policy."""

from demur.ledger.database import Database
from demur.ledger.revisions import Cause, Revision, read_revision
from demur.model.model import Model
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.service.active import Active, load_model
from demur.service.revisions.revising import Preconditions, Solve, revise
from demur.service.revisions.side_solver import SideSolver
from demur.service.revisions.solve_result import SolveResult


class Policies:
    """Every method blocks for a solve, and may be called from any thread."""

    def __init__(self, database: Database, active: Active, solve_seconds: float) -> None:
        self._database = database
        self._active = active
        self._solve_seconds = solve_seconds
        self.solver = SideSolver()

    def solve(
        self, policy: Policy, *, certify: bool = True, on: Model | None = None
    ) -> SolveResult:
        """Solve on the active model, or `on` another, and store nothing."""
        model = on or self._active.refresh().model
        solved = self.solver.solve(model, policy, certify=certify, time_limit=self._solve_seconds)
        return SolveResult(model.id, policy, solved)

    def solving(self, policy: Policy) -> Solve:
        """Solves `policy` on the model of whichever revision it is to replace."""

        def solve(active: Revision) -> SolveResult:
            model = load_model(self._database, active.model, self._active.refresh().model)
            return self.solve(policy, on=model)

        return solve

    def put(self, policy: Policy, preconditions: Preconditions, cause: Cause = "put") -> Revision:
        """Make `policy` the active one."""
        return revise(self._database, self.solving(policy), cause, preconditions)

    def restore(self, number: int, preconditions: Preconditions) -> Revision:
        """An earlier revision's policy, solved on the active model, as a new revision."""
        with self._database.read() as connection:
            earlier = read_revision(connection, number)
        return self.put(parse_policy(earlier.policy), preconditions, "restore")
