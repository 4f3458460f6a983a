"""Candidates that a learning line makes by itself. Every method blocks."""

from collections.abc import Callable
from datetime import timedelta
from typing import Literal, Self

import sqlalchemy as sa

from demur.errors import InvalidInput, PolicyRefused, SolveTimeout, StaleRevision
from demur.ledger.control import alarms
from demur.ledger.control.jobs import Job, delete_jobs, find_jobs
from demur.ledger.control.learning import LearningState, read_learning
from demur.ledger.control.revisions import Revision, read_active
from demur.ledger.head import Head, lock_head
from demur.ledger.log.outcomes import last_outcome
from demur.model.bundle.storage import unpack_bundle
from demur.model.model import Model
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Refusal
from demur.service.active import Active, Snapshot
from demur.service.models.due import OutcomeCount, measure_progress
from demur.service.models.pipeline import Candidate, Pipeline
from demur.service.revisions.revising import Preconditions, RevisionRequest, SolveResult
from demur.service.runtime.jobs import end_job, holding, report_progress, start_job
from demur.service.runtime.lease import Lease
from demur.shapes import Resource, Stamp

ALARM_FAILURES = 3
_FIRST_RETRY, _LAST_RETRY = 2.0, 3600.0  # In seconds.

Ending = Literal["applied", "refused", "skipped"]
Train = Callable[[str, Policy], bytes | None]
"""`building.refit`, given the model's id and the policy."""


class Refit(Resource):
    at: Stamp
    result: Literal[Ending, "failed"]
    detail: str

    @classmethod
    def of_job(cls, job: Job) -> Self:
        return cls.of(job, **job.result or {"result": job.state, "detail": job.error})


class Refits:
    """Each try is a job. One that is killed has changed nothing else, so it is simply due again."""

    def __init__(self, active: Active, pipeline: Pipeline, train: Train) -> None:
        self._database, self._active = pipeline.database, active
        self._pipeline, self._train = pipeline, train
        self._running: Job | None = None

    def standing(self) -> tuple[LearningState, OutcomeCount | None]:
        """There is no progress unless the active policy learns."""
        snapshot = self._active.refresh()
        with self._database.read() as connection:
            state = read_learning(connection)
            if not snapshot.policy.learn:
                return state, None
            return state, measure_progress(connection, snapshot, state)

    def run_if_due(self, *, pauses: bool = True) -> Refit | None:
        """What came of it, if this worker ran one. It raises whatever makes that fail.

        A failed refit is tried again, if it `pauses` after a time that grows.
        """
        state, progress = self.standing()
        if progress is None or not (progress.is_due or state.failures):
            return None
        if state.latest and state.failures:
            self._alarm_if_failing()
            pause = min(_LAST_RETRY, _FIRST_RETRY * 4 ** min(state.failures - 1, 9))
            if pauses and Lease(_LAST_RETRY).is_held(state.latest.at + timedelta(seconds=pause)):
                return None
        snapshot = self._active.refresh()
        with self._database.write() as connection:
            locked = lock_head(connection)
            if read_learning(connection) != state:  # Another worker has just finished one.
                return None
            ends = {"outcome": last_outcome(connection), "decision": locked.last_decision}
            if (job := start_job(connection, "refit", ends)) is None:
                return None
        self._running = job
        with holding(self._database, job):
            self._refit(job, snapshot)
        self._running = None
        with self._database.read() as connection:
            return next(map(Refit.of_job, find_jobs(connection, id=job.id)), None)

    def abandon(self) -> None:
        """Leave the refit under way to whichever worker comes next."""
        if job := self._running:
            with self._database.write() as connection:
                lock_head(connection)
                if _is_running(connection, job):
                    delete_jobs(connection, [job.id])

    def _refit(self, job: Job, snapshot: Snapshot) -> None:
        """It ends the job, or deletes it if the model or the policy was changed meanwhile."""
        report_progress(self._database, job, "A new model is being trained.")
        if (bundle := self._train(snapshot.model.id, snapshot.policy)) is None:
            return self._end(job, "skipped", "There are too few outcomes yet.")
        if not (model := unpack_bundle(bundle)).card["learning"]["compared"]:
            return self._end(job, "skipped", "No recent outcome was left to try a new model on.")
        report_progress(self._database, job, "The limits are being solved for a new model.")
        try:
            self._pipeline.activate(
                _Replacement(job, snapshot.model),
                # Nobody asked for this model, so it may be no worse at all.
                lambda active: Candidate(model, note=active.policy["note"], force=True, margin=0),
            )
        except StaleRevision:
            self.abandon()
        except (PolicyRefused, InvalidInput, SolveTimeout) as refusal:
            self._end(job, "refused", refusal.detail)

    def _end(self, job: Job, result: Ending, detail: str) -> None:
        with self._database.write() as connection:
            _finish(connection, lock_head(connection), job, result, detail)

    def _alarm_if_failing(self) -> None:
        """Once for each run of failures. If they kill its workers, none sees them one by one."""
        with self._database.read() as connection:
            failed = find_jobs(connection, kind="refit", state="failed")
            last = alarms.latest_alarms(connection, 1, ["refit"]).get(("learning", "refit"))
        if len(failed) >= ALARM_FAILURES and not (last and last.at >= failed[-ALARM_FAILURES].at):
            self.raise_alarm(f"{len(failed)} refits in a row have failed. {failed[0].error}")

    def raise_alarm(self, why: str) -> None:
        """One is open at a time, and the next refit that finishes closes it."""
        with self._database.write() as connection:
            detail = f"The line is not learning, though its limits still hold. {why}"
            alarms.raise_once(connection, lock_head(connection), "learning", "refit", detail)


class _Replacement(RevisionRequest):
    """It may only replace the model that it came from, and only while the policy learns.

    Its job ends in the same commit, so that no kill leaves a model on the line that "failed".
    """

    def __init__(self, job: Job, parent: Model) -> None:
        super().__init__("learn", Preconditions())
        self._job, self._parent = job, parent

    def check(self, connection: sa.Connection) -> None:
        active = read_active(connection)
        is_wanted = active.model == self._parent.id and active.policy.get("learn")
        if not (is_wanted and _is_running(connection, self._job)):
            raise StaleRevision("The line has gone on without this refit.")

    def accept(self, connection: sa.Connection, locked: Head, solved: SolveResult) -> Revision:
        made = super().accept(connection, locked, solved)
        detail = f"The model {made.model} went on the line, as revision {made.revision}."
        _finish(connection, locked, self._job, "applied", detail)
        return made

    def refuse(
        self, connection: sa.Connection, locked: Head, solved: SolveResult, refusal: Refusal
    ) -> None:
        super().refuse(connection, locked, solved, refusal)
        _finish(connection, locked, self._job, "refused", refusal.detail)


def _is_running(connection: sa.Connection, job: Job) -> bool:
    return bool(find_jobs(connection, id=job.id, state="running"))


def _finish(connection: sa.Connection, locked: Head, job: Job, result: Ending, detail: str) -> None:
    """Unless it is over already. Only the latest that finished is kept, with the failures since."""
    if _is_running(connection, job):
        refits = find_jobs(connection, kind="refit")
        delete_jobs(connection, [each.id for each in refits if each.state != "running"])
        end_job(connection, job, "done", result={"result": result, "detail": detail})
        alarms.close_alarms(connection, locked, "learning", "refit")
