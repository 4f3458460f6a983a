"""Scheduled changes of policy."""

from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import Field

from demur.errors import NotFound
from demur.ledger.head import next_id
from demur.ledger.schema import schedule
from demur.ledger.times import now
from demur.shapes import Resource, Stamp

Status = Literal["pending", "applied", "refused", "superseded", "cancelled"]

_PENDING = schedule.c.status == "pending"


class Booking(Resource, json_schema_serialization_defaults_required=True):
    """A policy to apply at the time `at`. Every status but `pending` is final."""

    id: int
    at: Stamp
    created_at: Stamp
    author: str | None
    policy: dict[str, Any]
    if_revision: int | None = None
    status: Status = "pending"
    revision: int | None = Field(default=None, description="The revision that it became.")
    detail: str | None = Field(default=None, description="Why it was not applied, or what it kept.")
    keep_newer: bool = False
    known: list[dict[str, Any]] | None = Field(default=None, exclude=True)
    """The policies that its author can have seen."""
    settled_at: Stamp | None = None
    settled_by: str | None = Field(default=None, description="Who cancelled it.")


def add_scheduled(connection: sa.Connection, **members: Any) -> Booking:
    """`members` are those of a `Booking` that its author chooses. The head must be locked."""
    change = Booking(id=next_id(connection, schedule), created_at=now(), **members)
    connection.execute(schedule.insert(), dict(change))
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


def read_scheduled(connection: sa.Connection, number: int) -> Booking:
    row = connection.execute(schedule.select().where(schedule.c.id == number)).one_or_none()
    if row is None:
        raise NotFound(f"There is no scheduled change {number}. GET /schedule lists them.")
    return Booking.of(row)


def list_scheduled(
    connection: sa.Connection, after: int, limit: int, status: Status | None
) -> list[Booking]:
    """The changes with this status, or else all that were not cancelled, by id."""
    wanted = schedule.c.status == status if status else schedule.c.status != "cancelled"
    query = schedule.select().where(schedule.c.id > after, wanted)
    rows = connection.execute(query.order_by(schedule.c.id).limit(limit))
    return [Booking.of(row) for row in rows]


def list_due(connection: sa.Connection, by: datetime | None = None) -> list[Booking]:
    """The pending changes that are due `by` then, or all of them. The latest is last."""
    query = schedule.select().where(_PENDING, schedule.c.at <= by if by else sa.true())
    rows = connection.execute(query.order_by(schedule.c.at, schedule.c.id))
    return [Booking.of(row) for row in rows]


def next_due(connection: sa.Connection) -> datetime | None:
    due: datetime | None = connection.scalar(sa.select(sa.func.min(schedule.c.at)).where(_PENDING))
    return due
