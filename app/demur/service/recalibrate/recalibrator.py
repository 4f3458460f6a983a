"""Makes a new version of the active model from its audits, and a revision that serves it."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import sqlalchemy as sa

from demur.errors import ModelMismatch, Overloaded
from demur.ledger.audits import start_of_service
from demur.ledger.database import Database
from demur.ledger.head import Head, read_head
from demur.ledger.revisions import Revision, read_active
from demur.ledger.times import now
from demur.model.bundle import unpack_bundle
from demur.model.model import Model
from demur.rules.policy.policy import Policy
from demur.rules.problem.problem import compile_policy
from demur.rules.results.results import Refusal
from demur.service.active import Active, load_model
from demur.service.recalibrate.audit_rows import Selection, TooFewAudits, lineage, refuse_if_scarce
from demur.service.recalibrate.refit import refit
from demur.service.recalibrate.shortfall import after_refit, before_refit
from demur.service.revisions.policies import Policies
from demur.service.revisions.revising import (
    Preconditions,
    RevisionRequest,
    SolveResult,
    policy_for_new_model,
    revise,
)
from demur.service.runtime.processes import ChildFailed, ProcessPool
from demur.settings import Settings

_MOST_SECONDS = 600


@dataclass(frozen=True)
class Options:
    """The body of POST /recalibrate."""

    since: datetime | None = None
    policy: Policy | None = None
    note: str | None = None
    skip_overdue: bool = False
    dry_run: bool = False


class _Recalibration(RevisionRequest):
    """It may only replace the model that it was made from."""

    def __init__(self, model: Model, preconditions: Preconditions) -> None:
        super().__init__("recalibrate", preconditions)
        self._model = model

    def check_locked(self, connection: sa.Connection, locked: Head) -> Revision | None:
        first = self.check(connection)
        if first is None:
            _require_model(self._model, connection)
        return first


class Recalibrator:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        active: Active,
        policies: Policies,
        pool: ProcessPool,
    ) -> None:
        self._settings = settings
        self._database = database
        self._active = active
        self._policies = policies
        self._pool = pool

    def run(
        self, options: Options, preconditions: Preconditions
    ) -> tuple[Model, Revision | SolveResult]:
        """The new model with its revision, or after a dry run what was solved. It is slow."""
        snapshot = self._active.refresh()
        request = _Recalibration(snapshot.model, preconditions)
        with self._database.read() as connection:
            first = request.check(connection)
            serving = read_active(connection)
        if first:
            return self._with_model(first, snapshot.model)
        old = snapshot.model
        if options.policy:  # A mistake in it is found before the long wait.
            compile_policy(options.policy, old.evidence.as_if_recalibrated)
        try:
            bundle = self._refit(old, snapshot.revision, options)
        except TooFewAudits as few:
            wanted = policy_for_new_model(options.policy, serving, None)
            raise before_refit(few, old, wanted, snapshot.audit).as_error() from None
        model = unpack_bundle(bundle)

        def solve(active: Revision) -> SolveResult:
            policy = policy_for_new_model(options.policy, active, options.note)
            solved = self._policies.solve(model, policy)
            if isinstance(output := solved.output, Refusal):
                output = after_refit(output, model, active.policy["audit"])
            return replace(solved, output=output, bundle=bundle)

        if options.dry_run:
            with self._database.read() as connection:
                active = read_active(connection)
            return model, solve(active)
        revision = revise(self._database, request, solve, keeps_policy=options.policy is None)
        return self._with_model(revision, model)

    def _with_model(self, revision: Revision, at_hand: Model) -> tuple[Model, Revision]:
        return load_model(self._database, revision.model, at_hand), revision

    def _refit(self, model: Model, revision: int, options: Options) -> bytes:
        """Only what the model's own lineage decided is used: earlier rows may have trained it."""
        settings = self._settings
        with self._database.read() as connection:
            end = read_head(connection)
            _require_model(model, connection)
            policy = policy_for_new_model(options.policy, read_active(connection), None)
            origin = start_of_service(connection, lineage(model), revision)
        selection = Selection(
            range(max(origin, end.last_pruned) + 1, end.last_decision + 1),
            options.since,
            now() - timedelta(hours=settings.audit_hours) if options.skip_overdue else None,
            any(map(policy.is_tested, policy.constraints)),
        )
        with self._database.read() as connection:
            refuse_if_scarce(connection, model, selection)
        task = settings.db, settings.db_seconds, model.id, selection
        try:
            return self._pool.run_once(_MOST_SECONDS, refit, *task)
        except ChildFailed as error:
            raise Overloaded(
                "The recalibration did not finish, perhaps for want of memory or time, and nothing "
                "changed. Try again, or give a later `since`."
            ) from error


def _require_model(model: Model, connection: sa.Connection) -> None:
    active = read_active(connection)
    if active.model != model.id:
        raise ModelMismatch(
            f"The model {active.model} replaced {model.id} while that was being recalibrated, and "
            "it stays. Ask again to recalibrate it.",
            model=active.model,
        )
