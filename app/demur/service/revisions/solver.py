"""The one way to solve a policy for a line, on its active model or on a candidate."""

from typing import TypeVar

from demur.ledger.control.revisions import read_active
from demur.ledger.engine.database import Database
from demur.model.model import Model
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.results.dropping import with_dropped
from demur.rules.results.results import Forecast, Refusal, Solution
from demur.rules.solver import forecast_policy, solve_faults_first, solve_policy
from demur.service.carrying import carried_to, check_columns
from demur.service.monitor.contradictions import Contradictions
from demur.service.revisions.revising import SolveResult
from demur.service.revisions.solve_task import Method, solve_in_child
from demur.service.runtime.processes import ProcessPool

T = TypeVar("T")

# A solve stops by itself at its limit. A child that is silent for so much longer is killed.
_GRACE_SECONDS = 5.0


class Solver:
    """It solves in a child of the `pool`, or in this process if it has none. Any thread may call.

    A result names the limits that the line's audits contradict, and those that it would drop.
    """

    def __init__(self, database: Database, seconds: float, pool: ProcessPool | None = None) -> None:
        self.database, self.contradictions = database, Contradictions(database)
        self._seconds, self._pool = seconds, pool

    def solve(self, model: Model, policy: Policy, is_stated: bool | None = True) -> SolveResult:
        """A learned model may give way on those of the active limits that are on people.

        Otherwise a line that holds too much could neither learn, nor pause, nor go back a model.
        """
        check_columns(model, policy)
        policy, active = carried_to(self.database, model, policy), self._active_policy()
        old, new = active.as_asked(), policy.as_asked()
        keeps_limits = (old.constraints, old.guarantee) == (new.constraints, new.guarantee)
        method = solve_faults_first if model.evidence.is_learned and keeps_limits else solve_policy
        output = self._run(method, model, policy)
        if isinstance(output, Solution):
            output = with_dropped(self.contradictions.mark(model, output), active)
        return SolveResult(model, policy, output, is_stated)

    def forecast(self, model: Model, policy: Policy) -> Forecast | Refusal:
        check_columns(model, policy)
        output = self._run(forecast_policy, model, carried_to(self.database, model, policy))
        if isinstance(output, Refusal):
            return output
        marked = self.contradictions.mark(model, output)
        return with_dropped(marked, self._active_policy())

    def _active_policy(self) -> Policy:
        with self.database.read() as connection:
            return parse_policy(read_active(connection).policy)

    def _run(self, method: Method[T], model: Model, policy: Policy) -> T:
        if self._pool is None:
            return method(model.evidence, policy, self._seconds)
        limit = self._seconds + _GRACE_SECONDS
        for evidence in (None, model.evidence):  # The child may have it already.
            task = method, model.id, evidence, policy, self._seconds
            if (output := self._pool.run(limit, solve_in_child, *task)) is not None:
                return output
        raise AssertionError("A child that is given the evidence always answers.")
