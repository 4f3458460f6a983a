"""Scheduled changes of policy."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from demur.errors import NotFound
from demur.ledger.head import next_id
from demur.ledger.schema import schedule
from demur.ledger.times import now

Status = Literal["pending", "applied", "refused", "superseded", "cancelled"]

_PENDING = schedule.c.status == "pending"


@dataclass(frozen=True)
class ScheduledChange:
    """A policy to apply at the time `at`. Every status but `pending` is final."""

    id: int
    at: datetime
    created_at: datetime
    author: str | None
    policy: dict[str, Any]
    if_revision: int | None
    status: Status = "pending"
    revision: int | None = None
    detail: str | None = None
    keep_newer: bool = False
    known: list[dict[str, Any]] | None = None
    settled_at: datetime | None = None
    settled_by: str | None = None


def add_scheduled(
    connection: sa.Connection,
    at: datetime,
    author: str | None,
    policy: dict[str, Any],
    if_revision: int | None,
    keep_newer: bool,
    known: list[dict[str, Any]],
) -> ScheduledChange:
    """The head must be locked."""
    change = ScheduledChange(
        next_id(connection, schedule),
        at,
        now(),
        author,
        policy,
        if_revision,
        keep_newer=keep_newer,
        known=known,
    )
    connection.execute(schedule.insert(), vars(change))
    return change


def settle(
    connection: sa.Connection,
    number: int,
    status: Status,
    *,
    revision: int | None = None,
    detail: str | None = None,
    by: str | None = None,
) -> None:
    """Give a change its final status, if it is still pending. The head must be locked."""
    update = schedule.update().where(schedule.c.id == number, _PENDING)
    connection.execute(
        update.values(
            status=status, revision=revision, detail=detail, settled_at=now(), settled_by=by
        )
    )


def read_scheduled(connection: sa.Connection, number: int) -> ScheduledChange:
    row = connection.execute(schedule.select().where(schedule.c.id == number)).one_or_none()
    if row is None:
        raise NotFound(f"There is no scheduled change {number}. GET /schedule lists them.")
    return ScheduledChange(**row._asdict())


def list_scheduled(
    connection: sa.Connection, after: int, limit: int, status: Status | None
) -> list[ScheduledChange]:
    """The changes with this status, or else all that were not cancelled, by id."""
    wanted = schedule.c.status == status if status else schedule.c.status != "cancelled"
    query = schedule.select().where(schedule.c.id > after, wanted)
    rows = connection.execute(query.order_by(schedule.c.id).limit(limit))
    return [ScheduledChange(**row._asdict()) for row in rows]


def list_due(connection: sa.Connection, by: datetime | None = None) -> list[ScheduledChange]:
    """The pending changes that are due `by` then, or all of them. The latest is last."""
    query = schedule.select().where(_PENDING, schedule.c.at <= by if by else sa.true())
    rows = connection.execute(query.order_by(schedule.c.at, schedule.c.id))
    return [ScheduledChange(**row._asdict()) for row in rows]


def next_due(connection: sa.Connection) -> datetime | None:
    due: datetime | None = connection.scalar(sa.select(sa.func.min(schedule.c.at)).where(_PENDING))
    return due
