"""Makes a new version of the active model from its audits, and a revision that serves it."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from demur.errors import ModelMismatch, StaleDryRun
from demur.ledger.control.dry_runs import applied_as, dry_run_behind, mark_applied
from demur.ledger.control.revisions import Revision, first_of_lineage, read_active, read_revision
from demur.ledger.engine.database import Database
from demur.ledger.head import Head, lock_head, read_head
from demur.model.model import Model
from demur.rules.results.results import Refusal, Solution
from demur.service.active import Active, Snapshot, load_model
from demur.service.recalibrate import dry_runs
from demur.service.recalibrate.candidates import Candidate, Candidates, trains
from demur.service.recalibrate.comparison import compare
from demur.service.recalibrate.dry_runs import Kept
from demur.service.recalibrate.options import Options
from demur.service.recalibrate.shortfall import after_refit
from demur.service.revisions.policies import Policies
from demur.service.revisions.revising import (
    Preconditions,
    RevisionRequest,
    SolveResult,
    commit,
    is_current,
    revise,
)
from demur.service.runtime.lease import training_lease
from demur.service.runtime.processes import ProcessPool
from demur.settings import Settings


@dataclass(frozen=True)
class Recalibrated:
    """`made` is the revision, or what a dry run solved. `dry_run` is the one made, or applied."""

    model: Model
    made: Revision | Solution
    dry_run: str | None
    comparison: dict[str, Any] | None = None
    notices: tuple[str, ...] = ()


class _Recalibration(RevisionRequest):
    """It may only replace the model that it was made from, or one that was learned from that."""

    def __init__(self, model: Model, lineage: int, preconditions: Preconditions) -> None:
        super().__init__("recalibrate", preconditions)
        self.model, self.lineage, self.preconditions = model, lineage, preconditions

    def check_locked(self, connection: sa.Connection, locked: Head) -> Revision | None:
        first = self.check(connection)
        if first is None:
            self.require_lineage(connection)
        return first

    def require_lineage(self, connection: sa.Connection) -> None:
        active = read_active(connection)
        if first_of_lineage(connection, active.revision) != self.lineage:
            raise ModelMismatch(
                f"The model {active.model} replaced {self.model.id} while that was being "
                "recalibrated, and it stays. Ask again to recalibrate it.",
                model=active.model,
            )


class _Application(_Recalibration):
    """Of a dry run. Applying it again changes nothing, for as long as it is active."""

    def __init__(self, request: _Recalibration, kept: Kept, *, keeps_policy: bool) -> None:
        super().__init__(request.model, request.lineage, request.preconditions)
        self._kept, self._keeps_policy = kept, keeps_policy

    def check_locked(self, connection: sa.Connection, locked: Head) -> Revision | None:
        if first := self.check(connection) or _if_applied(connection, self._kept.dry_run.id):
            return first
        self.require_lineage(connection)
        self._kept.require_sound(connection)
        if self._keeps_policy:
            dry_runs.require_policy(self._kept.dry_run, read_active(connection))
        return None

    def accept(self, connection: sa.Connection, locked: Head, solved: SolveResult) -> Revision:
        revision = super().accept(connection, locked, solved)
        mark_applied(connection, self._kept.dry_run.id, revision.revision)
        return revision


class Recalibrator:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        active: Active,
        policies: Policies,
        pool: ProcessPool,
    ) -> None:
        self._database, self._active, self._policies = database, active, policies
        self._candidates = Candidates(settings, database, pool)

    def run(self, options: Options, preconditions: Preconditions) -> Recalibrated:
        """It is slow, unless it applies a dry run."""
        snapshot = self._active.refresh()
        with self._database.read() as connection:
            lineage = first_of_lineage(connection, snapshot.revision) or 1
        request = _Recalibration(snapshot.model, lineage, preconditions)
        if done := self._repeat(request, options):
            return done
        if options.apply is not None:
            with self._database.read() as connection:
                kept = dry_runs.find_named(connection, options.apply, options, lineage)
            return self._apply(request, kept, options.note, kept.dry_run.asked["keeps_policy"])
        try:
            return self._reuse(request, options) or self._fit(request, snapshot, options)
        except StaleDryRun as stale:
            why = stale.detail.removesuffix(" Make a new dry run.")
        notices = (f"{why} So the model was fitted anew.",)
        return replace(self._fit(request, snapshot, options), notices=notices)

    def _repeat(self, request: _Recalibration, options: Options) -> Recalibrated | None:
        """The answer, if this request has been carried out already."""
        key = request.preconditions.idempotency_key
        with self._database.read() as connection:
            first = request.check(connection)
            if first is None and options.apply is not None:
                first = _if_applied(connection, options.apply)
            kept = dry_runs.find_repeat(connection, key) if options.dry_run else None
        if first:
            return self._answer(first, request.model)
        if kept is None:
            return None
        name, comparison = kept.dry_run.id, kept.dry_run.shown["comparison"]
        return Recalibrated(kept.candidate.model, kept.solution(None), name, comparison)

    def _reuse(self, request: _Recalibration, options: Options) -> Recalibrated | None:
        with self._database.read() as connection:
            policy = options.policy_over(read_active(connection))
            if not (kept := dry_runs.find_alike(connection, options, policy, request.lineage)):
                return None
            kept.require_sound(connection)
        if kept.is_solved:
            return self._apply(request, kept, policy.note, options.policy is None)
        return self._finish(request, options, kept.candidate)

    def _apply(
        self, request: _Recalibration, kept: Kept, note: str | None, keeps_policy: bool
    ) -> Recalibrated:
        solution, candidate = kept.solution(note), kept.candidate
        solved = SolveResult(candidate.model.id, solution.policy, solution, candidate.bundle)
        application = _Application(request, kept, keeps_policy=keeps_policy)
        revision = commit(self._database, application, solved)
        assert revision is not None
        return self._answer(revision, candidate.model)

    def _fit(self, request: _Recalibration, snapshot: Snapshot, options: Options) -> Recalibrated:
        self._candidates.check(snapshot.model, options)
        with training_lease(self._database) if trains(snapshot.model, options) else nullcontext():
            if done := self._repeat(request, options):  # Its first try may have held the lease.
                return done
            snapshot = self._active.refresh()
            with self._database.read() as connection:
                request.require_lineage(connection)
                policy = options.policy_over(read_active(connection))
            candidate = self._candidates.make(snapshot, options, policy)
            return self._finish(request, options, candidate)

    def _finish(
        self, request: _Recalibration, options: Options, candidate: Candidate
    ) -> Recalibrated:
        """Solve the policy on the new model, and store a revision or a dry run."""
        model = candidate.model

        def solve(active: Revision) -> SolveResult:
            solved = self._policies.solve(model, options.policy_over(active))
            if isinstance(output := solved.output, Refusal):
                output = after_refit(output, model, active.policy["audit"])
            return replace(solved, output=output, bundle=candidate.bundle)

        if not options.dry_run:
            revision = revise(self._database, request, solve, keeps_policy=options.policy is None)
            return self._answer(revision, model)
        snapshot = self._active.refresh()
        with self._database.read() as connection:
            request.require_lineage(connection)
            active = read_revision(connection, snapshot.revision)
        solved, comparison = solve(active), None
        if isinstance(output := solved.output, Solution):
            with self._database.read() as connection:
                comparison = compare(connection, snapshot, model, output, candidate.unseen)
        asked = request.lineage, options, solved.policy, request.preconditions.idempotency_key
        with self._database.write() as connection:
            lock_head(connection)
            kept = dry_runs.keep(connection, *asked, candidate, output, comparison)
        if isinstance(output, Refusal):
            raise output.as_error()
        return Recalibrated(model, output, kept.id, comparison)

    def _answer(self, revision: Revision, at_hand: Model) -> Recalibrated:
        with self._database.read() as connection:
            dry_run = dry_run_behind(connection, revision.revision)
        return Recalibrated(load_model(self._database, revision.model, at_hand), revision, dry_run)


def _if_applied(connection: sa.Connection, name: str) -> Revision | None:
    """The revision that this dry run became. Raises if that has been replaced."""
    if (number := applied_as(connection, name)) is None:
        return None
    if not is_current(connection, read_head(connection).revision, [number]):
        raise dry_runs.stale(name, f"it became revision {number}, which has been replaced")
    return read_revision(connection, number)
