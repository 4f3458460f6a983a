"""A worker's view of the shadow: its comparison, its promotion and its removal."""

import time
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from demur.errors import InvalidInput, ModelMismatch, Overloaded
from demur.ledger.callers.receipts import IdempotencyKey, recall_id, remember_id
from demur.ledger.control.revisions import Revision
from demur.ledger.control.shadows import Shadow, end_shadow, latest_shadows, read_shadow
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head, read_head
from demur.ledger.log.outcomes import last_outcome
from demur.service.active import Active, load_model
from demur.service.extras import require_runnable
from demur.service.revisions.deployment import find_differences
from demur.service.revisions.policies import Policies
from demur.service.revisions.revising import (
    Preconditions,
    RevisionRequest,
    SolveResult,
    policy_for_new_model,
    revise,
)
from demur.service.runtime.processes import ChildFailed, ProcessPool
from demur.service.runtime.serial import SerialExecutor
from demur.service.shadow.comparison import Json
from demur.service.shadow.task import Question, compare_in_child
from demur.settings import Settings

_MOST_SECONDS = 300
_MOST_WAITING = 64
_REST_SECONDS = 0.5  # After a comparison, so that no poller can keep a child busy.
_MOST_KEPT = 4
_DEFAULT_NOTE = "Promoted from the shadow."


@dataclass(frozen=True)
class _Comparison:
    """`began` and `ended` are by the monotonic clock."""

    question: Question
    figures: Json
    began: float
    ended: float


class _Promotion(RevisionRequest):
    """It is for one shadow: the one that the caller names, or else the one that it finds first."""

    def __init__(self, model: str | None, preconditions: Preconditions) -> None:
        super().__init__("deploy", preconditions)
        self._model = model
        self.shadow: Shadow | None = None

    def check(self, connection: sa.Connection) -> Revision | None:
        # Read before the receipt, so that a repeat does not miss the shadow that it promoted.
        last = latest_shadows(connection, 1)
        if first := super().check(connection):
            return first
        is_watching = last and last[0].status == "watching"
        self.shadow = last[0] if is_watching else read_shadow(connection)
        _require_model(self.shadow, self._model)
        self._model = self.shadow.model
        return None


class Shadows:
    """Use `compare` from the event loop. The other methods block, and take any thread."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        active: Active,
        policies: Policies,
        pool: ProcessPool,
    ) -> None:
        self._settings, self._database = settings, database
        self._active, self._policies, self._pool = active, policies, pool
        self._comparing = SerialExecutor("shadow", _MOST_WAITING)
        self._kept: dict[datetime | None, _Comparison] = {}  # By `since`, the latest last.

    async def compare(self, since: datetime | None) -> tuple[Shadow, Json]:
        """The shadow, and its figures on all that was logged before this call."""
        kept = await self._comparing.run(self._compare, since, time.monotonic())
        return kept.question.shadow, kept.figures

    def history(self, limit: int) -> list[Shadow]:
        with self._database.read() as connection:
            return latest_shadows(connection, limit)

    def promote(
        self, model: str | None, note: str | None, preconditions: Preconditions, *, force: bool
    ) -> Revision:
        """Make the shadow the active model, under the active policy."""
        database, request = self._database, _Promotion(model, preconditions)

        def solve(active: Revision) -> SolveResult:
            shadow = request.shadow
            assert shadow
            require_runnable(new := load_model(database, shadow.model))
            old = load_model(database, active.model, self._active.refresh().model)
            if not force and (differences := find_differences(database, old, new)):
                raise ModelMismatch(
                    f"The shadow {new.id} does not fit the callers of {old.id}. "
                    f"{' '.join(differences)} Send `force` if the callers are ready for that.",
                    differences=differences,
                )
            policy = policy_for_new_model(None, active, note or shadow.note or _DEFAULT_NOTE)
            try:
                return self._policies.solve(new, policy)
            except InvalidInput as error:
                raise InvalidInput(
                    f"The active policy does not suit the shadow {new.id}. " + error.message
                ) from None

        return revise(database, request, solve, keeps_policy=True)

    def remove(self, model: str | None, author: str | None, key: IdempotencyKey | None) -> None:
        with self._database.write() as connection:
            lock_head(connection)
            if recall_id(connection, key):
                return
            shadow = read_shadow(connection)
            _require_model(shadow, model)
            end_shadow(connection, shadow, "removed", author)
            remember_id(connection, key, shadow.id)

    async def close(self) -> None:
        await self._comparing.close()

    def _compare(self, since: datetime | None, asked_at: float) -> _Comparison:
        """Callers who waited together share one comparison, and an unchanged log needs none."""
        kept = self._kept.get(since)
        if kept and (kept.began >= asked_at or kept.question == self._question(since)):
            return kept
        ended = max((each.ended for each in self._kept.values()), default=-_REST_SECONDS)
        time.sleep(max(0.0, ended + _REST_SECONDS - time.monotonic()))
        began, question, settings = time.monotonic(), self._question(since), self._settings
        task = settings.db, settings.db_seconds, settings.solve_seconds, question
        try:
            figures = self._pool.run(_MOST_SECONDS, compare_in_child, *task)
        except ChildFailed as error:
            raise Overloaded(
                "The comparison's process ended before it answered, perhaps for want of memory or "
                "time. Try again, or give a later `since`."
            ) from error
        made = _Comparison(question, figures, began, time.monotonic())
        others = [each for each in self._kept.items() if each[0] != since]
        self._kept = dict([*others, (since, made)][-_MOST_KEPT:])
        return made

    def _question(self, since: datetime | None) -> Question:
        with self._database.read() as connection:
            head, outcome = read_head(connection), last_outcome(connection)
            return Question(read_shadow(connection), head, outcome, since)


def _require_model(shadow: Shadow, model: str | None) -> None:
    if model is not None and shadow.model != model:
        raise ModelMismatch(
            f"The shadow is now {shadow.model}, and not {model}, so nothing was done. Look at its "
            "comparison first.",
            field="model",
            model=shadow.model,
        )
