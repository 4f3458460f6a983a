"""One worker's service for one line: its parts, put together and taken apart."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from demur.errors import DemurError
from demur.ledger.database import Database
from demur.ledger.times import now
from demur.service.active import Active
from demur.service.batcher import Batcher
from demur.service.decider import Decider
from demur.service.feed import Feed
from demur.service.orders import Order
from demur.service.policies import Policies
from demur.service.solve_queue import SolveQueue
from demur.service.timetable import Timetable
from demur.settings import Settings

_BULK_ROWS = 128
_CLOCK_SECONDS = 0.5

logger = logging.getLogger("demur")


class Line:
    """Each kind of slow work has its own thread, so that none stands in line behind another:
    a part on the belt does not wait for a large batch, nor a PUT for somebody's previews.
    """

    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings = settings
        self.database = database
        self.active = Active(database)
        self.feed = Feed(database)
        self.policies = Policies(database, self.active, settings.solve_seconds)
        self.timetable = Timetable(database, self.policies)
        self.changes = SolveQueue("change", settings.max_queued_solves)
        self.previews = SolveQueue("preview", settings.max_queued_solves)
        decide = Decider(database, self.active).decide
        self._small = Batcher(decide, self.feed.announce, settings.max_queued_rows)
        self._bulk = Batcher(decide, self.feed.announce, settings.max_queued_rows)
        self._clock = asyncio.create_task(self._keep_time())

    def decide(self, order: Order) -> asyncio.Future[list[bytes]]:
        """The order's decisions as JSON, once they are committed."""
        return (self._bulk if len(order.items) > _BULK_ROWS else self._small).submit(order)

    async def close(self) -> None:
        self.feed.close()
        self._clock.cancel()
        with suppress(asyncio.CancelledError):
            await self._clock
        for part in (self._small, self._bulk, self.changes, self.previews):
            await part.close()

    async def _keep_time(self) -> None:
        """Apply scheduled changes when they are due, whichever worker took them."""
        while True:
            pause = _CLOCK_SECONDS
            try:
                due = await asyncio.to_thread(self.timetable.next_due)
                if due is not None and due <= now():
                    await self.changes.run(self.timetable.apply_due, now())
                    continue
                if due is not None:
                    pause = min(pause, (due - now()).total_seconds())
            except DemurError as error:
                logger.warning("The schedule has to wait: %s", error.detail)
            except Exception:  # Later changes depend on this task, so nothing may end it.
                logger.exception("A scheduled change failed.")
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
