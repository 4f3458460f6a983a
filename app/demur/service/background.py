"""Background tasks: watch the database and the clock, expire keys, apply the schedule."""

import asyncio
import logging
import time
from datetime import datetime, timedelta
from functools import partial

from demur.ledger.callers.receipts import expire_receipts
from demur.ledger.engine.database import Database
from demur.ledger.times import now
from demur.service.revisions.scheduler import Scheduler
from demur.service.runtime.jobs import expire_jobs
from demur.service.runtime.periodic import Periodic
from demur.service.runtime.serial import SerialExecutor
from demur.service.timekeeping import check_clock, is_believed

_LOOK_SECONDS = 0.5
_EXPIRY_SECONDS = 10.0
_CHECK_SECONDS = 5.0

logger = logging.getLogger("demur")


def storage_task(database: Database) -> Periodic:
    """Ends calls that hang, and logs each outage once, however many requests it fails."""
    failing = False

    async def look() -> None:
        nonlocal failing
        database.end_stalls()
        database.check_files()
        failure = database.last_write.failure
        if failure and not failing:
            logger.error("storage lost", extra={"detail": failure})
        elif failing and not failure:
            logger.warning("storage recovered")
        failing = bool(failure)

    return Periodic("storage watch", look, _LOOK_SECONDS, retry=_CHECK_SECONDS)


def clock_task(database: Database) -> Periodic:
    look = partial(asyncio.to_thread, check_clock, database)
    return Periodic("clock watch", look, _CHECK_SECONDS, waits=True)


def expiry_task(database: Database, hours: float, last_at: datetime) -> Periodic:
    """Forgets the idempotency keys and the jobs whose time is up.

    A clock that starts ahead must not expire every key. So until the worker has itself run for so
    many `hours`, it counts them from `last_at`, where the log stood at its start.
    """
    kept, started = timedelta(hours=hours), time.monotonic()

    async def expire() -> float | None:
        running = timedelta(seconds=time.monotonic() - started)
        bounds: tuple[datetime, datetime | None]
        if running > kept:
            bounds = now() - kept, now() + kept
        else:
            bounds = min(now(), last_at + running) - kept, None
        more = await asyncio.to_thread(expire_receipts, database, *bounds)
        await asyncio.to_thread(expire_jobs, database)
        return 0.05 if more else None

    return Periodic("key expiry", expire, _EXPIRY_SECONDS, retry=_CHECK_SECONDS)


def schedule_task(database: Database, scheduler: Scheduler, changes: SerialExecutor) -> Periodic:
    """Applies scheduled changes when they are due, whichever worker took them."""
    is_doubted = False

    async def apply() -> float | None:
        nonlocal is_doubted
        due = await asyncio.to_thread(scheduler.next_due)
        if due or is_doubted:
            is_doubted = not await asyncio.to_thread(is_believed, database, due)
        if due is None or is_doubted:
            return None
        if due <= now():
            await changes.run(scheduler.apply_due, now())
        return min(_LOOK_SECONDS, (due - now()).total_seconds())

    return Periodic("schedule", apply, _LOOK_SECONDS)
