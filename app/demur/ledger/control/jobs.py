"""Slow work and what came of it, kept where every replica can see it."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from demur.ledger.schema import jobs

Kind = Literal["refit", "recalibration", "retrain"]
State = Literal["running", "done", "refused", "failed"]


@dataclass(frozen=True)
class Job:
    """One try. Its row may also hold a `bundle`: a model that it made, and that is not in use yet.

    at        when it began, or once it is over, when it ended
    until     when its lease lapses, while it runs
    progress  what it is doing, in words, while it runs
    error     why it was refused, or failed
    revision  the one that its bundle became
    """

    id: str
    kind: Kind
    state: State
    at: datetime
    request: dict[str, Any]
    until: datetime | None = None
    progress: str | None = None
    result: dict[str, Any] | None = None
    error: str | None = None
    revision: int | None = None


def add_job(connection: sa.Connection, job: Job) -> None:
    """The head must be locked, as for every change of a job."""
    connection.execute(jobs.insert(), vars(job))


def update_job(
    connection: sa.Connection, name: str, if_state: State | None = None, **changes: Any
) -> bool:
    """False if it is gone, or in another state."""
    wanted = jobs.c.id == name, jobs.c.state == if_state if if_state else sa.true()
    return bool(connection.execute(jobs.update().where(*wanted).values(changes)).rowcount)


def delete_jobs(connection: sa.Connection, names: list[str]) -> None:
    connection.execute(jobs.delete().where(jobs.c.id.in_(names)))


def find_jobs(connection: sa.Connection, **wanted: Any) -> list[Job]:
    """Those with these values in their fields, the newest first."""
    query = sa.select(*(jobs.c[each.name] for each in fields(Job))).filter_by(**wanted)
    return [Job(*row) for row in connection.execute(query.order_by(jobs.c.at.desc()))]


def count_jobs(connection: sa.Connection) -> dict[tuple[Kind, State], int]:
    query = sa.select(jobs.c.kind, jobs.c.state, sa.func.count()).group_by("kind", "state")
    return {(kind, state): count for kind, state, count in connection.execute(query)}


def read_job_bundle(connection: sa.Connection, name: str) -> bytes | None:
    query: sa.Select[bytes | None] = sa.select(jobs.c.bundle).where(jobs.c.id == name)
    return connection.scalar(query)
