"""One worker's service for one line: its parts, put together and taken apart."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from datetime import timedelta

from demur.errors import DemurError
from demur.ledger.alarms import last_alarm
from demur.ledger.database import Database
from demur.ledger.outcomes import last_outcome
from demur.ledger.receipts import expire_receipts
from demur.ledger.times import now
from demur.service.active import Active, Snapshot
from demur.service.batcher import Batcher
from demur.service.decider import Decider
from demur.service.errand import Errand
from demur.service.feed import Feed
from demur.service.keys import Keyring
from demur.service.maps import Mapper
from demur.service.meters import Meters
from demur.service.monitor import Monitor
from demur.service.orders import Order
from demur.service.policies import Policies
from demur.service.readiness import check_ready
from demur.service.recalibration import Recalibrator
from demur.service.solve_queue import SolveQueue
from demur.service.tail import Tail
from demur.service.timetable import Timetable
from demur.settings import Settings

_BULK_ROWS = 128
_CLOCK_SECONDS = 0.5
_EXPIRY_SECONDS = 10.0
_QUEUED_RECALIBRATIONS = 4
_READY_SECONDS = 2.0

logger = logging.getLogger("demur")


class Line:
    """Each kind of slow work has its own thread, so that none stands in line behind another:
    a part on the belt does not wait for a large batch, nor a PUT for somebody's previews.
    """

    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings = settings
        self.database = database
        self.active = Active(database)
        self.feed = Feed(database, settings.max_waiting_polls)
        self.outcomes = Tail(database, last_outcome, self.feed, settings.max_waiting_polls)
        self.alarms = Tail(database, last_alarm, self.feed, settings.max_waiting_polls)
        self.monitor = Monitor(database, self.active, settings.audit_hours)
        self.keys = Keyring(database, settings.db_seconds)
        self.meters = Meters(database)
        self.policies = Policies(database, self.active, settings.solve_seconds)
        self.mapper = Mapper(self.active, self.policies)
        self.timetable = Timetable(database, self.policies)
        self.recalibrator = Recalibrator(settings, database, self.active, self.policies)
        self.recalibrations = SolveQueue("recalibrate", _QUEUED_RECALIBRATIONS)
        self.changes = SolveQueue("change", settings.max_queued_solves)
        self.previews = SolveQueue("preview", settings.max_queued_solves)
        decide = Decider(database, self.active, self.meters.count_commit).decide
        self._small = Batcher(decide, self.feed.announce, settings.max_queued_rows)
        self._bulk = Batcher(decide, self.feed.announce, settings.max_queued_rows)
        self._readiness = Errand("ready", lambda: check_ready(database, self.active))
        chores = (self._keep_time, self._expire, self.monitor.keep_watch)
        self._chores = [asyncio.create_task(chore()) for chore in chores]
        self._watch = asyncio.create_task(self._watch_storage())

    def decide(self, order: Order) -> asyncio.Future[list[bytes]]:
        """The order's decisions as JSON, once they are committed."""
        return (self._bulk if len(order.items) > _BULK_ROWS else self._small).submit(order)

    async def ready(self) -> Snapshot:
        """The active snapshot, if a decision could be logged now. It answers promptly."""
        return await self._readiness.result(_READY_SECONDS)

    async def close(self) -> None:
        self.feed.close()
        for chore in self._chores:
            chore.cancel()
        await asyncio.wait(self._chores)
        for part in (
            self._small,
            self._bulk,
            self.changes,
            self.previews,
            self.recalibrations,
            self.monitor,
        ):
            await part.close()
        await asyncio.to_thread(self.policies.solver.close)
        await self.keys.close()
        await self._readiness.close()
        self._watch.cancel()  # Last, since a stalled database would hold up all of the above.

    async def _watch_storage(self) -> None:
        """End calls that hang, and log each outage once, however many requests it fails."""
        failing = False
        while True:
            self.database.end_stalls()
            failure = self.database.last_write.failure
            if failure and not failing:
                logger.error("storage lost", extra={"detail": failure})
            elif failing and not failure:
                logger.warning("storage recovered")
            failing = bool(failure)
            await asyncio.sleep(_CLOCK_SECONDS)

    async def _expire(self) -> None:
        """Forget the idempotency keys whose time is up."""
        kept = timedelta(hours=self.settings.idempotency_hours)
        while True:
            try:
                more = await asyncio.to_thread(expire_receipts, self.database, now() - kept)
            except DemurError:
                more = False
            await asyncio.sleep(0.05 if more else _EXPIRY_SECONDS)

    async def _keep_time(self) -> None:
        """Apply scheduled changes when they are due, whichever worker took them."""
        obstacle = None
        while True:
            pause = _CLOCK_SECONDS
            try:
                due = await asyncio.to_thread(self.timetable.next_due)
                obstacle = None
                if due is not None and due <= now():
                    await self.changes.run(self.timetable.apply_due, now())
                    continue
                if due is not None:
                    pause = min(pause, (due - now()).total_seconds())
            except DemurError as error:
                if error.detail != obstacle:
                    logger.warning("schedule waiting", extra={"detail": error.detail})
                obstacle = error.detail
            except Exception:  # Later changes depend on this task, so nothing may end it.
                logger.exception("schedule failed")
            await asyncio.sleep(pause)


@asynccontextmanager
async def open_line(settings: Settings) -> AsyncIterator[Line]:
    """The service on a database that `prepare` has made ready."""
    with closing(Database(settings.db, settings.db_seconds)) as database:
        line = Line(settings, database)
        try:
            yield line
        finally:
            await line.close()
