"""One worker's service for one line: builds its components, and closes them."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, closing
from functools import partial

from demur.errors import StorageUnavailable
from demur.ledger.engine.database import Database
from demur.ledger.engine.restores import notice_restore
from demur.service.active import Active, Snapshot
from demur.service.background import clock_task, expiry_task, schedule_task, storage_task
from demur.service.budget.budgets import Budgets
from demur.service.budget.report import BudgetReport
from demur.service.extras import Extras
from demur.service.keys import Keyring
from demur.service.log.log import Log
from demur.service.log.pictures import Pictures
from demur.service.models.pipeline import Pipeline
from demur.service.models.recalibrator import Recalibrator
from demur.service.models.shadows import Shadows
from demur.service.models.trainer import Trainer
from demur.service.monitor.alarms import Alarms
from demur.service.monitor.metrics import Metrics
from demur.service.monitor.monitor import Monitor
from demur.service.predict.batcher import Batcher
from demur.service.predict.decider import Decider
from demur.service.predict.pictures import PictureChecker
from demur.service.predict.requests import DecisionRequest
from demur.service.readiness import check_ready
from demur.service.report import Reporter
from demur.service.reviews.reviews import Reviews
from demur.service.revisions.history import RevisionReader
from demur.service.revisions.maps import Mapper
from demur.service.revisions.policies import Policies
from demur.service.revisions.scheduler import Scheduler
from demur.service.revisions.solver import Solver
from demur.service.runtime.periodic import running
from demur.service.runtime.processes import ProcessPool
from demur.service.runtime.serial import SerialExecutor
from demur.service.statement.statements import Statements
from demur.service.timekeeping import start_clock
from demur.service.webhooks.delivery import Deliveries
from demur.settings import Settings

_BULK_ROWS = 128
_QUEUED_RECALIBRATIONS = 4
_READY_SECONDS = 2.0
_RETRY_SECONDS = 0.5

logger = logging.getLogger("demur")


class Line:
    """Each kind of slow work has its own thread, so that none queues behind another.

    A part on the belt does not wait for a large batch, nor a PUT for somebody's previews.
    """

    def __init__(self, settings: Settings, database: Database, pool: ProcessPool) -> None:
        self.settings = settings
        if not database.witness:  # Its server may be restored, or fail over, while this one runs.
            database.on_connect = partial(notice_restore, database)
        last_at = start_clock(database)
        self.active = Active(database)
        self.log = Log(settings, database, self.active)
        solver = Solver(database, settings.solve_seconds, pool)
        self.history = RevisionReader(database, self.active, solver.contradictions)
        self.alarms = Alarms(database, settings.max_waiting_polls)
        self.reviews = Reviews(settings, database, self.active)
        self.reporter = Reporter(self.history, pool)
        self.monitor = Monitor(database, self.active, settings.audit_hours)
        self.budgets = Budgets(database, settings)
        self.statements = Statements(settings, pool)
        self.extras = Extras(database, self.active)
        self.keys = Keyring(database, settings.db_seconds)
        self.metrics = Metrics(database)
        self._deliveries = Deliveries(database)
        self.policies = Policies(self.active, solver)
        self.mapper = Mapper(self.active, solver)
        self.scheduler = Scheduler(database, self.policies)
        self.pipeline = Pipeline(solver, self.active)
        self.shadows = Shadows(settings, self.pipeline, pool)
        self.learning = Trainer(settings, self.active, self.pipeline)
        self.recalibrator = Recalibrator(settings, self.active, self.history, self.pipeline, pool)
        self.recalibrations = SerialExecutor("recalibrate", _QUEUED_RECALIBRATIONS)
        self.changes = SerialExecutor("change", settings.max_queued_solves)
        self.previews = SerialExecutor("preview", settings.max_queued_solves)
        self.pictures = Pictures(database, self.active)
        self._checker = PictureChecker(settings, self.active)
        decide = Decider(
            database,
            self.active,
            self.metrics.count_commit,
            keep_images=settings.keep_images,
            max_ignored_bytes=settings.max_ignored_bytes,
        ).decide
        self._small = Batcher(decide, self.log.announce, settings.max_queued_rows)
        # Two threads, so that one batch is scored while another is written.
        self._bulk = Batcher(decide, self.log.announce, settings.max_queued_rows, threads=2)
        self._readiness = SerialExecutor("ready")
        self._check_ready = partial(check_ready, database, self.active)
        self.tasks = [
            schedule_task(database, self.scheduler, self.changes),
            expiry_task(database, settings.idempotency_hours, last_at),
            clock_task(database),
            self.monitor.task,
            self.budgets.task,
            self.learning.task,
            self.reviews.task,
            self._deliveries.task,
            *([self.extras.task] if self.extras.are_missing else []),
        ]

    async def decide(self, request: DecisionRequest) -> list[bytes]:
        """The request's decisions as JSON, once they are committed."""
        is_slow = len(request.items) > _BULK_ROWS or request.explain
        if any(item.image is not None for item in request.items):
            request, is_slow = await self._checker.check(request), True
        return await (self._bulk if is_slow else self._small).submit(request)

    async def ready(self) -> Snapshot:
        """The active snapshot, if a decision could be logged now. It answers promptly."""
        return await self._readiness.query(self._check_ready, _READY_SECONDS)

    async def budget(self, wait: float) -> BudgetReport:
        """The accounts are posted first, since they can make a refit due, and again after it."""
        end = time.monotonic() + wait
        settled = (
            await self.budgets.settle(wait)
            and await self.learning.settle(end - time.monotonic())
            and await self.budgets.settle(0)
        )
        return await asyncio.to_thread(self.budgets.describe, settled)

    def end_polls(self) -> None:
        self.log.end_polls()
        self.alarms.end_polls()

    async def aclose(self) -> None:
        """Its tasks must have been stopped."""
        self.end_polls()
        for component in (
            self._deliveries,
            self._checker,
            self._small,
            self._bulk,
            self.changes,
            self.previews,
            self.learning,
            self.shadows,
            self.recalibrations,
            self.monitor,
            self.budgets,
            self.statements,
            self.keys,
            self._readiness,
        ):
            await component.close()


@asynccontextmanager
async def open_line(
    settings: Settings, pool: ProcessPool, may_wait: Callable[[], bool] = lambda: False
) -> AsyncIterator[Line]:
    """The service on a database that `prepare` has made ready.

    If that cannot be used, it is tried again for as long as `may_wait()` is true.
    """
    with closing(Database(settings.db, settings.db_seconds)) as database:
        line = await _built(partial(Line, settings, database, pool), may_wait)
        run = partial(running, line.metrics.count_failures)
        # The storage watch ends last, since a stalled database would hold up all the rest.
        async with run(storage_task(database)), aclosing(line), run(*line.tasks):
            yield line


async def _built(build: Callable[[], Line], may_wait: Callable[[], bool]) -> Line:
    said = None
    while True:
        try:
            return build()
        except StorageUnavailable as error:
            if not may_wait():
                raise
            if error.detail != said:
                logger.error("worker waiting for storage", extra={"detail": (said := error.detail)})
        await asyncio.sleep(_RETRY_SECONDS)
