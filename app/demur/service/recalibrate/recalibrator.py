"""Makes a new version of the active model from its audits, and a revision that serves it."""

import pickle
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from demur.errors import DemurError, ModelMismatch, Overloaded
from demur.ledger.audits import start_of_service
from demur.ledger.database import Database
from demur.ledger.head import read_head
from demur.ledger.revisions import Revision, read_active
from demur.ledger.times import now
from demur.model.bundle import unpack_bundle
from demur.model.model import Model
from demur.rules.policy.policy import Policy
from demur.rules.problem.problem import compile_policy
from demur.service.active import Active, load_model
from demur.service.recalibrate.audit_rows import Selection, lineage, refuse_if_scarce
from demur.service.revisions.policies import Policies
from demur.service.revisions.revising import (
    Preconditions,
    dry_run_solve,
    policy_for_new_model,
    revise,
)
from demur.service.revisions.solve_result import SolveResult
from demur.service.runtime.children import await_output, start_child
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


class Recalibrator:
    def __init__(
        self, settings: Settings, database: Database, active: Active, policies: Policies
    ) -> None:
        self._settings = settings
        self._database = database
        self._active = active
        self._policies = policies

    def run(
        self, options: Options, preconditions: Preconditions
    ) -> tuple[Model, Revision | SolveResult]:
        """The new model with its revision, or after a dry run its verdict. It blocks for long."""
        snapshot = self._active.refresh()
        with self._database.read() as connection:
            first = preconditions.check(connection)
        if first:
            return self._with_model(first, snapshot.model)
        old = snapshot.model
        if options.policy:  # A slip in it is found before the long wait.
            compile_policy(options.policy, old.evidence)
        bundle = self._refit(old, snapshot.revision, options)
        model = unpack_bundle(bundle)

        def solve(active: Revision) -> SolveResult:
            policy = policy_for_new_model(options.policy, active, options.note)
            return replace(self._policies.solve(policy, on=model), bundle=bundle)

        if options.dry_run:
            return model, dry_run_solve(self._database, solve)
        revision = revise(
            self._database,
            solve,
            "recalibrate",
            preconditions,
            keeps_policy=options.policy is None,
            guard=partial(_require_model, old),
        )
        return self._with_model(revision, model)

    def _with_model(self, revision: Revision, at_hand: Model) -> tuple[Model, Revision]:
        return load_model(self._database, revision.model, at_hand), revision

    def _refit(self, model: Model, revision: int, options: Options) -> bytes:
        """Only what the model's own lineage decided is used: earlier rows may have trained it."""
        settings = self._settings
        with self._database.read() as connection:
            end = read_head(connection)
            _require_model(model, connection)
            origin = start_of_service(connection, lineage(model), revision) or 0
        selection = Selection(
            range(max(origin, end.last_pruned) + 1, end.last_decision + 1),
            options.since,
            now() - timedelta(hours=settings.audit_hours) if options.skip_overdue else None,
        )
        with self._database.read() as connection:
            refuse_if_scarce(connection, model, selection)
        task = settings.db, settings.db_seconds, model.id, selection
        output = await_output(start_child("demur.service.recalibrate.refit"), task, _MOST_SECONDS)
        if output is None:
            raise Overloaded(
                "The recalibration did not finish, perhaps for want of memory or time, and nothing "
                "changed. Try again, or give a later `since`."
            )
        made: bytes | DemurError = pickle.loads(output)
        if isinstance(made, DemurError):
            raise made
        return made


def _require_model(model: Model, connection: sa.Connection) -> None:
    active = read_active(connection)
    if active.model != model.id:
        raise ModelMismatch(
            f"The model {active.model} replaced {model.id} while that was being recalibrated, and "
            "it stays. Ask again to recalibrate it.",
            model=active.model,
        )
