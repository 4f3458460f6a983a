"""Background tasks: watch the database, expire idempotency keys, apply the schedule."""

import asyncio
import logging
from datetime import timedelta

from demur.errors import DemurError
from demur.ledger.database import Database
from demur.ledger.dry_runs import expire_dry_runs
from demur.ledger.receipts import expire_receipts
from demur.ledger.times import now
from demur.service.revisions.scheduler import Scheduler
from demur.service.runtime.serial import SerialExecutor

_CLOCK_SECONDS = 0.5
_EXPIRY_SECONDS = 10.0

logger = logging.getLogger("demur")


async def watch_storage(database: Database) -> None:
    """End calls that hang, and log each outage once, however many requests it fails."""
    failing = False
    while True:
        database.end_stalls()
        database.check_files()
        failure = database.last_write.failure
        if failure and not failing:
            logger.error("storage lost", extra={"detail": failure})
        elif failing and not failure:
            logger.warning("storage recovered")
        failing = bool(failure)
        await asyncio.sleep(_CLOCK_SECONDS)


async def expire_keys(database: Database, hours: float) -> None:
    """Forget the idempotency keys and the dry runs whose time is up."""
    kept = timedelta(hours=hours)
    while True:
        try:
            more = await asyncio.to_thread(expire_receipts, database, now() - kept)
            await asyncio.to_thread(expire_dry_runs, database)
        except DemurError:
            more = False
        await asyncio.sleep(0.05 if more else _EXPIRY_SECONDS)


async def keep_schedule(scheduler: Scheduler, changes: SerialExecutor) -> None:
    """Apply scheduled changes when they are due, whichever worker took them."""
    last_error = None
    while True:
        pause = _CLOCK_SECONDS
        try:
            due = await asyncio.to_thread(scheduler.next_due)
            last_error = None
            if due is not None and due <= now():
                await changes.run(scheduler.apply_due, now())
                continue
            if due is not None:
                pause = min(pause, (due - now()).total_seconds())
        except DemurError as error:
            if error.detail != last_error:
                logger.warning("schedule waiting", extra={"detail": error.detail})
            last_error = error.detail
        except Exception:  # Later changes depend on this task, so it must go on.
            logger.exception("schedule failed")
        await asyncio.sleep(pause)
