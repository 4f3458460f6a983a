"""Runs slow work as a stored job. A worker holds it under a lease, which lapses if it is killed."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from demur.errors import DemurError, Overloaded, PolicyRefused
from demur.ledger.control.jobs import Job, Kind, State, add_job, delete_jobs, find_jobs, update_job
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.ledger.times import SKEW, now
from demur.service.runtime.lease import Lease

LEASE = Lease(15, slack=4)
KEPT_FOR = timedelta(hours=24)

_TRAINING = "refit", "retrain"  # A line runs one of these at a time, across all its replicas.
_WAIT_SECONDS, _POLL_SECONDS, _RENEW_SECONDS = 300.0, 0.2, 4.0

logger = logging.getLogger("demur")


def find_training(connection: sa.Connection) -> Job | None:
    """The job that is training a model, unless its lease has lapsed."""
    running = find_jobs(connection, state="running")
    return next(
        (job for job in running if job.kind in _TRAINING and LEASE.is_held(job.until)), None
    )


def start_job(connection: sa.Connection, kind: Kind, request: dict[str, Any]) -> Job | None:
    """None if it would train a model while another job does. The head must be locked."""
    if kind in _TRAINING and find_training(connection):
        return None
    _fail_lapsed(connection)
    job = Job(secrets.token_hex(8), kind, "running", now(), request, LEASE.end())
    add_job(connection, job)
    return job


def start_in_turn(database: Database, kind: Kind, request: dict[str, Any]) -> Job:
    """The same, once the other job is over."""
    end = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < end:
        with database.write() as connection:
            lock_head(connection)
            if job := start_job(connection, kind, request):
                return job
        time.sleep(_POLL_SECONDS)
    raise Overloaded("Another model is being trained for this line. Try again later.")


def end_job(connection: sa.Connection, job: Job, state: State, **changes: Any) -> None:
    """The head must be locked."""
    update_job(connection, job.id, state=state, at=now(), until=None, progress=None, **changes)


def report_progress(database: Database, job: Job, progress: str | None = None) -> None:
    """This renews its lease too."""
    with database.write() as connection:
        lock_head(connection)
        changes = {"progress": progress} if progress else {}
        update_job(connection, job.id, "running", until=LEASE.end(), **changes)


@contextmanager
def holding(database: Database, job: Job) -> Iterator[None]:
    """Keeps the lease until the block ends. Unless the block has ended the job, this does."""
    is_over = threading.Event()

    def keep_renewing() -> None:
        while not is_over.wait(_RENEW_SECONDS):
            with suppress(DemurError):  # In an outage the lease lapses.
                report_progress(database, job)

    def end(state: State, error: str | None = None) -> None:
        with suppress(DemurError), database.write() as connection:
            lock_head(connection)
            if find_jobs(connection, id=job.id, state="running"):
                _end_with(connection, job, state, error)

    threading.Thread(target=keep_renewing, name="demur-lease", daemon=True).start()
    try:
        yield
    except DemurError as error:
        end("refused" if isinstance(error, PolicyRefused) else "failed", error.detail)
        raise
    except Exception:
        end("failed", "The service's log has the error.")
        raise
    else:
        end("done")
    finally:
        is_over.set()


def is_recent(job: Job) -> bool:
    """One from the future was stamped by a wrong clock, and is of unknown age."""
    return now() - KEPT_FOR <= job.at <= now() + SKEW


def expire_jobs(database: Database) -> None:
    """Fail the jobs whose worker has gone, and forget the old ones that led to no revision.

    Refits stay until a later one finishes, since they say when the next is due.
    """
    with database.read() as connection:
        found = find_jobs(connection, revision=None)
    ended = [job for job in found if job.state != "running" and job.kind != "refit"]
    old = [job.id for job in ended if not is_recent(job)]
    if old or any(map(_has_lapsed, found)):
        with database.write() as connection:
            lock_head(connection)
            _fail_lapsed(connection)
            delete_jobs(connection, old)


def _has_lapsed(job: Job) -> bool:
    return job.state == "running" and not LEASE.is_held(job.until)


def _fail_lapsed(connection: sa.Connection) -> None:
    for job in filter(_has_lapsed, find_jobs(connection, state="running")):
        _end_with(connection, job, "failed", "Its worker stopped before it was over.")


def _end_with(connection: sa.Connection, job: Job, state: State, error: str | None) -> None:
    end_job(connection, job, state, error=error)
    if state == "failed":
        logger.warning("job failed", extra={"job": job.id, "kind": job.kind, "detail": error})
