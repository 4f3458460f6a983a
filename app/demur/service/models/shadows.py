"""A candidate that waits beside the active model: it is placed, compared, promoted or removed."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from demur.errors import ModelMismatch, Overloaded
from demur.ledger.callers.receipts import IdempotencyKey, recall_id, remember_id
from demur.ledger.control.bundles import add_bundle, mend_bundle
from demur.ledger.control.revisions import Revision, read_active
from demur.ledger.control.shadows import (
    Shadow,
    add_shadow,
    end_shadow,
    find_shadow,
    latest_shadows,
    read_shadow,
)
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head, read_head
from demur.ledger.log.outcomes import last_outcome
from demur.model.model import Model
from demur.rules.results.results import Solution
from demur.service.models.deploying import Force, Note
from demur.service.models.pipeline import Candidate, Pipeline, policy_over
from demur.service.models.shadow_report import (
    ShadowQuery,
    ShadowRefusal,
    ShadowReport,
    compare_in_child,
    solve_for_shadow,
)
from demur.service.revisions.revising import Preconditions, RevisionRequest
from demur.service.revisions.solver import Solver
from demur.service.runtime.processes import ChildFailed, ProcessPool
from demur.service.runtime.serial import SerialExecutor
from demur.settings import Settings
from demur.shapes import Resource, Shape

_MOST_SECONDS = 300
_MOST_WAITING = 64
_REST_SECONDS = 0.5  # After a comparison, so that no poller can keep a child busy.
_MOST_KEPT = 4
_DEFAULT_NOTE = "Promoted from the shadow."

ModelId = Annotated[str, Field(pattern="^[0-9a-f]{12}$", max_length=12)]


class PromotionRequest(Shape):
    model: ModelId | None = Field(default=None, description="Fail unless this is the shadow.")
    note: Note | None = Field(
        default=None, description="By default, the one that the shadow was placed with."
    )
    force: Force = False


class ShadowHistory(Resource):
    shadows: list[Shadow] = Field(description="Newest first. Only the first can be watching.")


@dataclass(frozen=True)
class Placement:
    """`shadow` is None after a dry run, and `earlier` is the one that was there before."""

    active: Revision
    output: Solution | ShadowRefusal
    differences: list[str]
    earlier: Shadow | None
    shadow: Shadow | None


def place_shadow(
    database: Database,
    model: Model | str,
    *,
    note: str | None = None,
    dry_run: bool = False,
    force: bool = False,
    solve_seconds: float = 10.0,
) -> Placement:
    """A model, or any stored one by its id. No worker needs to hear of it."""
    pipeline, shadow = Pipeline(Solver(database, solve_seconds)), None
    if isinstance(model, str):
        model = pipeline.load(model)
    with database.read() as connection:
        active, earlier = read_active(connection), find_shadow(connection)
    note = policy_over(active, None, note).note  # Checked now: a promotion will carry it.
    pipeline.check(Candidate(model, force=force), active)
    output = solve_for_shadow(pipeline, model, active)
    if not dry_run:
        mend_bundle(database, model)
        with database.write() as connection:
            locked, earlier = lock_head(connection), find_shadow(connection)
            add_bundle(connection, model)
            shadow = add_shadow(connection, locked, model.id, note)
    differences = pipeline.differences(model, active) if force else []
    return Placement(active, output, differences, earlier, shadow)


@dataclass(frozen=True)
class _CachedReport:
    """`began` and `ended` are by the monotonic clock."""

    query: ShadowQuery
    report: ShadowReport
    began: float
    ended: float


class _Promotion(RevisionRequest):
    """It is for one shadow: the one that the caller names, or else the one that it finds first."""

    shadow: Shadow

    def __init__(self, model: str | None, preconditions: Preconditions) -> None:
        super().__init__("deploy", preconditions)
        self._model = model

    def check(self, connection: sa.Connection) -> Revision | None:
        # Read before the receipt, so that a repeat does not miss the shadow that it promoted.
        watching = find_shadow(connection)
        if first := super().check(connection):
            return first
        self.shadow = watching or read_shadow(connection)
        _require_model(self.shadow, self._model)
        self._model = self.shadow.model
        return None


class Shadows:
    """Use `compare` from the event loop. The other methods block, and take any thread."""

    def __init__(self, settings: Settings, pipeline: Pipeline, pool: ProcessPool) -> None:
        self._settings, self._database = settings, pipeline.database
        self._pipeline, self._pool = pipeline, pool
        self._comparing = SerialExecutor("shadow", _MOST_WAITING)
        self._cached: dict[datetime | None, _CachedReport] = {}  # By `since`, the latest last.

    async def compare(self, since: datetime | None, limit: int) -> ShadowReport:
        """On all that was logged before this call, with up to `limit` disagreements."""
        report = await self._comparing.run(self._compare, since, time.monotonic())
        return report.model_copy(update={"disagreements": report.disagreements[:limit]})

    def history(self, limit: int) -> ShadowHistory:
        with self._database.read() as connection:
            return ShadowHistory(shadows=latest_shadows(connection, limit))

    def promote(self, asked: PromotionRequest, preconditions: Preconditions) -> Revision:
        """Make the shadow the active model, under the active policy."""
        request = _Promotion(asked.model, preconditions)

        def source(_active: Revision) -> Candidate:
            note = asked.note or request.shadow.note or _DEFAULT_NOTE
            return Candidate(
                self._pipeline.load(request.shadow.model), note=note, force=asked.force
            )

        return self._pipeline.activate(request, source)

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

    def _compare(self, since: datetime | None, asked_at: float) -> ShadowReport:
        """Callers who waited together share one comparison, and an unchanged log needs none."""
        cached = self._cached.get(since)
        if cached and (cached.began >= asked_at or cached.query == self._query(since)):
            return cached.report
        ended = max((each.ended for each in self._cached.values()), default=-_REST_SECONDS)
        time.sleep(max(0.0, ended + _REST_SECONDS - time.monotonic()))
        began, query, settings = time.monotonic(), self._query(since), self._settings
        task = settings.db, settings.db_seconds, settings.solve_seconds, query
        try:
            report = self._pool.run(_MOST_SECONDS, compare_in_child, *task)
        except ChildFailed as error:
            raise Overloaded(f"{error.detail} A later `since` makes it shorter.") from error
        made = _CachedReport(query, report, began, time.monotonic())
        others = [each for each in self._cached.items() if each[0] != since]
        self._cached = dict([*others, (since, made)][-_MOST_KEPT:])
        return report

    def _query(self, since: datetime | None) -> ShadowQuery:
        with self._database.read() as connection:
            head, outcome = read_head(connection), last_outcome(connection)
            return ShadowQuery(read_shadow(connection), head, outcome, since)


def _require_model(shadow: Shadow, model: str | None) -> None:
    if model is not None and shadow.model != model:
        raise ModelMismatch(
            f"The shadow is now {shadow.model}, and not {model}, so nothing was done. Look at its "
            "comparison first.",
            field="model",
            model=shadow.model,
        )
