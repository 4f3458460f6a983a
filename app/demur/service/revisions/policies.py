"""A worker's previews and changes of the policy."""

from typing import TypeVar

from demur.errors import Overloaded
from demur.ledger.control.revisions import Cause, Revision, read_revision
from demur.ledger.engine.database import Database
from demur.model.model import Model
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Forecast, Refusal, Solution
from demur.rules.solver import forecast_policy, solve_giving_way, solve_policy
from demur.service.accounts import with_debts
from demur.service.active import Active, load_model
from demur.service.carrying import carried_to, check_columns
from demur.service.monitor.contradictions import Contradictions
from demur.service.revisions.revising import (
    Preconditions,
    RevisionRequest,
    Solve,
    SolveResult,
    in_place_of_active,
    revise,
)
from demur.service.revisions.solve_task import Method, solve_in_child
from demur.service.runtime.processes import ChildFailed, ProcessPool

T = TypeVar("T")

# A solve stops by itself at its limit. A child that is silent for so much longer is killed.
_GRACE_SECONDS = 5.0
_LIMITS = "constraints", "guarantee"


class Policies:
    """Every method blocks for a solve, and may be called from any thread."""

    def __init__(
        self,
        database: Database,
        active: Active,
        pool: ProcessPool,
        contradictions: Contradictions,
        solve_seconds: float,
    ) -> None:
        self._database = database
        self._active = active
        self._pool = pool
        self._contradictions = contradictions
        self._seconds = solve_seconds

    def preview(
        self, policy: Policy, *, certify: bool
    ) -> tuple[str, Solution | Forecast | Refusal]:
        """The active model's id, and what the solver makes of the policy on it."""
        model = self._active.refresh().model
        output = self.solve(model, policy).output if certify else self.forecast(model, policy)
        if isinstance(output, Refusal):
            return model.id, output
        with self._database.read() as connection:
            return model.id, with_debts(connection, output)

    def solve(
        self, model: Model, policy: Policy, method: Method[Solution | Refusal] = solve_policy
    ) -> SolveResult:
        check_columns(model, policy)
        policy = carried_to(self._database, model, policy)
        output = self._in_child(method, model, policy)
        if isinstance(output, Solution):
            output = self._contradictions.mark(model, output, output.rule)
            output = in_place_of_active(self._database, output)
        return SolveResult(model.id, policy, output)

    def solve_giving_way(self, model: Model, policy: Policy) -> Solution | Refusal:
        return self._in_child(solve_giving_way, model, policy)

    def solve_in_place_of(self, active: Revision, model: Model, policy: Policy) -> SolveResult:
        """A learned model may have given way on the active limits, and may go on doing so.

        Otherwise a line that holds too much could neither pause its learning nor go back a model.
        """
        present, wanted = parse_policy(active.policy).as_asked(), policy.as_asked()
        keeps_limits = all(getattr(wanted, name) == getattr(present, name) for name in _LIMITS)
        if model.evidence.is_learned and keeps_limits:
            return self.solve(model, policy, solve_giving_way)
        return self.solve(model, policy)

    def forecast(self, model: Model, policy: Policy) -> Forecast | Refusal:
        check_columns(model, policy)
        output = self._in_child(forecast_policy, model, carried_to(self._database, model, policy))
        if isinstance(output, Forecast):
            output = self._contradictions.mark(model, output, output.sketch)
            output = in_place_of_active(self._database, output)
        return output

    def solving(self, policy: Policy) -> Solve:
        """Solves `policy` on the model of whichever revision it is to replace."""

        def solve(active: Revision) -> SolveResult:
            model = load_model(self._database, active.model, self._active.refresh().model)
            return self.solve_in_place_of(active, model, policy)

        return solve

    def put(self, policy: Policy, preconditions: Preconditions, cause: Cause = "put") -> Revision:
        """Make `policy` the active one."""
        return revise(self._database, RevisionRequest(cause, preconditions), self.solving(policy))

    def restore(
        self, number: int, preconditions: Preconditions, note: str | None = None
    ) -> Revision:
        """An earlier revision's policy, solved on the active model, as a new revision."""
        with self._database.read() as connection:
            earlier = read_revision(connection, number)
        policy = earlier.policy if note is None else earlier.policy | {"note": note}
        return self.put(parse_policy(policy), preconditions, "restore")

    def _in_child(self, method: Method[T], model: Model, policy: Policy) -> T:
        limit = self._seconds + _GRACE_SECONDS
        try:
            for evidence in (None, model.evidence):  # The child may have it already.
                task = method, model.id, evidence, policy, self._seconds
                if (output := self._pool.run(limit, solve_in_child, *task)) is not None:
                    return output
        except ChildFailed as error:
            raise Overloaded(
                "The solver's process ended before it answered, perhaps for want of memory or "
                "time, and nothing changed. Try again."
            ) from error
        raise AssertionError("A child that is given the evidence always answers.")
