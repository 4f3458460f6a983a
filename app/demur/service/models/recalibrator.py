"""Candidates that somebody asks for: a new version of the active model, from its audits."""

import sqlalchemy as sa

from demur.errors import InvalidInput, ModelMismatch, Overloaded, StaleDryRun
from demur.ledger.control.jobs import Job, find_jobs
from demur.ledger.control.revisions import Revision, first_of_lineage, read_active, read_revision
from demur.ledger.head import Head, lock_head
from demur.ledger.log.outcomes import read_new_classes
from demur.ledger.log.reading import read_decisions
from demur.model.bundle.kept_rows import FIRST_TABLE
from demur.model.model import Model
from demur.rules.problem.guarantees import NO_ROWS
from demur.rules.problem.problem import compile_policy
from demur.rules.results.results import Refusal, raise_if_refused
from demur.service.active import Active, Snapshot
from demur.service.models import dry_runs
from demur.service.models.audits import TooFewAudits
from demur.service.models.building import Built, can_train, recalibrate, trains
from demur.service.models.comparison import compare_rules
from demur.service.models.dry_runs import DryRun
from demur.service.models.pipeline import Candidate, Pipeline, policy_over
from demur.service.models.recalibration import Recalibrated, RecalibrationRequest
from demur.service.models.shortfall import after_refit, before_refit
from demur.service.revisions.history import RevisionReader
from demur.service.revisions.revising import Preconditions, RevisionRequest, SolveResult, commit
from demur.service.runtime.jobs import holding, report_progress, start_in_turn
from demur.service.runtime.processes import ChildFailed, ProcessPool
from demur.settings import Settings

_REFIT_SECONDS, _RETRAIN_SECONDS = 600, 3600
_CLEARLY = 3.0  # Somebody asked for the new model, so it is refused only if it is clearly worse.


class _Request(RevisionRequest):
    """It may only replace the model that it was made from, or one that was learned from that.

    If it is `applying` a dry run, a repeat changes nothing for as long as that is active.
    """

    def __init__(
        self, asked: RecalibrationRequest, preconditions: Preconditions, model: str, lineage: int
    ) -> None:
        super().__init__("recalibrate", preconditions)
        self.asked, self.lineage, self._model = asked, lineage, model
        self.applying: DryRun | None = None

    def check_locked(self, connection: sa.Connection, locked: Head) -> Revision | None:
        shown, first = self.applying, self.check(connection)
        if shown and not first:
            first = dry_runs.if_applied(connection, shown.id)
        if first:
            return first
        self.require_lineage(connection)
        if shown:
            shown.require_sound(connection)
            if not self.asked.policy and (shown.asked["keeps_policy"] or not self.asked.apply):
                shown.require_policy(connection)
        return None

    def accept(self, connection: sa.Connection, locked: Head, solved: SolveResult) -> Revision:
        revision = super().accept(connection, locked, solved)
        if self.applying:
            dry_runs.mark_applied(connection, self.applying.id, revision)
        return revision

    def require_lineage(self, connection: sa.Connection) -> None:
        active = read_active(connection)
        if first_of_lineage(connection, active.revision) != self.lineage:
            raise ModelMismatch(
                f"The model {active.model} replaced {self._model} while that was being "
                "recalibrated, and it stays. Ask again to recalibrate it.",
                model=active.model,
            )


class Recalibrator:
    def __init__(
        self,
        settings: Settings,
        active: Active,
        history: RevisionReader,
        pipeline: Pipeline,
        pool: ProcessPool,
    ) -> None:
        self._settings, self._database, self._active = settings, pipeline.database, active
        self._history, self._pipeline, self._pool = history, pipeline, pool

    def run(self, asked: RecalibrationRequest, preconditions: Preconditions) -> Recalibrated:
        """It is slow, unless it applies a dry run."""
        snapshot = self._active.refresh()
        with self._database.read() as connection:
            lineage = first_of_lineage(connection, snapshot.revision) or 1
        request = _Request(asked, preconditions, snapshot.model.id, lineage)
        if done := self._repeat(request):
            return done
        if asked.apply is not None:
            return self._apply_named(request, asked.apply)
        try:
            return self._reuse(request) or self._fit(request)
        except StaleDryRun as stale:
            why, request.applying = stale.detail.removesuffix(" Make a new dry run."), None
        done = self._fit(request)
        notices = [f"{why} So the model was fitted anew.", *done.notices]
        return done.model_copy(update={"notices": notices})

    def _repeat(self, request: _Request) -> Recalibrated | None:
        """The answer, if this request has been carried out already."""
        asked = request.asked
        with self._database.read() as connection:
            first = request.check(connection)
            if first is None and asked.apply is not None:
                first = dry_runs.if_applied(connection, asked.apply)
            shown = dry_runs.find_repeat(connection, request.key) if asked.dry_run else None
        return self._answer(first) if first else self._show(shown) if shown else None

    def _apply_named(self, request: _Request, name: str) -> Recalibrated:
        try:
            with self._database.read() as connection:
                named = dry_runs.find_named(connection, name, request.asked, request.lineage)
        except StaleDryRun:
            if done := self._repeat(request):  # Another replica may just have applied it.
                return done
            raise
        return self._apply(request, named, request.asked.note)

    def _reuse(self, request: _Request) -> Recalibrated | None:
        asked = request.asked
        with self._database.read() as connection:
            policy = policy_over(read_active(connection), asked.policy, asked.note)
            if not (alike := dry_runs.find_alike(connection, asked, policy, request.lineage)):
                return None
            alike.require_sound(connection)
        if alike.is_solved:
            return self._apply(request, alike, policy.note)
        return self._fit(request, alike.built)

    def _apply(self, request: _Request, shown: DryRun, note: str | None) -> Recalibrated:
        shown.require_up_to_date(self._database)
        request.applying, asked = shown, request.asked
        # A policy that was only tried is stated by naming its dry run, and not by being alike.
        is_stated = asked.policy or (asked.apply and not shown.asked["keeps_policy"])
        solved = shown.solved(note, True if is_stated else None)
        revision = commit(self._database, request, solved)
        assert revision is not None
        return self._answer(revision)

    def _fit(self, request: _Request, earlier: Built | None = None) -> Recalibrated:
        """As a job. It builds a model, unless it is given that of an `earlier` dry run."""
        asked, model = request.asked, self._active.refresh().model
        is_training = earlier is None and trains(model, asked)
        if earlier is None:
            self._check(model, asked)
        described = dry_runs.describe_request(asked, request.lineage, request.key)
        job = start_in_turn(
            self._database, "retrain" if is_training else "recalibration", described
        )
        with holding(self._database, job):
            if done := self._repeat(request):  # Its first try may have been the job before it.
                return done
            report_progress(self._database, job, "A new model is being trained.")
            built = earlier or self._build(request, is_training)
            report_progress(self._database, job, "The limits are being solved for a new model.")
            candidate = Candidate(
                built.model,
                asked.policy,
                asked.note,
                force=True,  # It differs only by the classes that it has learned.
                margin=_CLEARLY if is_training else None,
                explain=after_refit,
            )
            if asked.dry_run:
                return self._show(self._try(request, job, built, candidate))
            return self._answer(self._pipeline.activate(request, lambda _: candidate))

    def _check(self, model: Model, asked: RecalibrationRequest) -> None:
        """Raise, before the long wait, whatever is wrong with the request itself."""
        may_add_class = False
        if trains(model, asked):
            if FIRST_TABLE not in model.files:
                raise InvalidInput(f"retrain: {NO_ROWS}", field="retrain")
            if not (self._settings.train and can_train(model)):
                lack = "has no PyTorch" if self._settings.train else "has DEMUR_TRAIN=false"
                raise InvalidInput(
                    f"retrain: this replica cannot train, since it {lack}. Ask one that has "
                    'PyTorch (pip install "demur[train]"). Any replica can apply its dry run.',
                    field="retrain",
                )
            with self._database.read() as connection:
                may_add_class = bool(read_new_classes(connection).keys() - set(model.classes))
        if asked.policy and not may_add_class:
            compile_policy(asked.policy, model.evidence.as_if_recalibrated)

    def _build(self, request: _Request, is_training: bool) -> Built:
        snapshot, _ = self._present(request)
        policy = request.asked.policy or snapshot.policy
        task = self._settings, snapshot.revision, request.asked, policy
        try:
            seconds = _RETRAIN_SECONDS if is_training else _REFIT_SECONDS
            return self._pool.run_once(seconds, recalibrate, *task)
        except TooFewAudits as few:
            raise before_refit(few, snapshot.model, policy, snapshot.audit).as_error() from None
        except ChildFailed as error:
            raise Overloaded(f"{error.detail} A later `since` makes it shorter.") from error

    def _try(self, request: _Request, job: Job, built: Built, candidate: Candidate) -> DryRun:
        """A refusal is kept too, and then raised."""
        snapshot, active = self._present(request)
        solved, comparison = self._pipeline.solve(candidate, active), None
        if not isinstance(solved.output, Refusal):
            with self._database.read() as connection:
                rows = read_decisions(connection, built.unseen, "features", "context", "truth")
            comparison = compare_rules(snapshot, built.model, solved.output, rows)
        with self._database.write() as connection:
            lock_head(connection)
            shown = dry_runs.keep(connection, job, built, solved, comparison)
        raise_if_refused(solved.output)
        return shown

    def _present(self, request: _Request) -> tuple[Snapshot, Revision]:
        snapshot = self._active.refresh()
        with self._database.read() as connection:
            request.require_lineage(connection)
            return snapshot, read_revision(connection, snapshot.revision)

    def _answer(self, revision: Revision) -> Recalibrated:
        served = self._history.show(revision)
        with self._database.read() as connection:
            applied = find_jobs(connection, revision=revision.revision)
        return Recalibrated.of(
            served,
            recalibration=self._pipeline.load(revision.model).card["recalibration"],
            dry_run_id=applied[0].id if applied else None,
            from_dry_run=bool(applied),
        )

    def _show(self, dry_run: DryRun) -> Recalibrated:
        model, shown = dry_run.built.model, dry_run.shown
        return Recalibrated(
            model=model.id,
            policy=shown["policy"],
            result=shown["result"],
            recalibration=model.card["recalibration"],
            dry_run_id=dry_run.id,
            comparison=shown["comparison"],
            stated=not dry_run.asked["keeps_policy"] or self._active.refresh().is_stated,
        )
