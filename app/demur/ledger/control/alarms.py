"""Alarms. Each is open until it is acknowledged, and none is ever deleted."""

import logging
from collections.abc import Collection
from functools import partial
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from demur.errors import NotFound
from demur.ledger.head import Head, next_id
from demur.ledger.schema import alarms, revisions
from demur.ledger.times import now
from demur.shapes import Resource, Stamp

Kind = Literal[
    "constraint",
    "signal",
    "schedule",
    "budget",
    "new_class",
    "learning",
    "queue",
    "webhook",
    "extra",
    "stuck",
    "restore",
    "clock",
]

CLOSED_BY = "demur"  # For an alarm that the line closed itself.

_OPEN = alarms.c.acknowledged_at.is_(None)

logger = logging.getLogger("demur")


class Alarm(Resource):
    id: int
    at: Stamp
    kind: Kind
    name: str = Field(
        description="Of the constraint, signal, class or webhook, or the scheduled change's id."
    )
    revision: int
    model: str
    detail: str
    acknowledged_at: Stamp | None = Field(description="Null while the alarm is open.")
    acknowledged_by: str | None
    facts: dict[str, Any] | None = Field(default=None, description="The figures in `detail`.")
    # After it is acknowledged, its test starts again on the decisions after this one.
    resume_after: SkipJsonSchema[int | None] = Field(default=None, exclude=True)

    @property
    def is_open(self) -> bool:
        return self.acknowledged_at is None


def add_alarm(
    connection: sa.Connection,
    kind: Kind,
    name: str,
    revision: int,
    model: str,
    detail: str,
    **facts: Any,
) -> Alarm:
    """The head must be locked. The process's log tells of the alarm once it is committed."""
    number = next_id(connection, alarms)
    added = alarms.insert().values(id=number, at=now(), kind=kind, name=name, detail=detail)
    added = added.values(revision=revision, model=model, facts=facts or None)
    alarm = Alarm.of(connection.execute(added.returning(alarms)).one())
    said = partial(logger.warning, "alarm", extra={"alarm": number, "kind": kind, "detail": detail})
    connection.info.setdefault("on_commit", []).append(said)
    return alarm


def raise_once(
    connection: sa.Connection, locked: Head, kind: Kind, name: str, detail: str, **facts: Any
) -> Alarm | None:
    """Add an alarm under the active revision, unless the same one is open."""
    if any((each.kind, each.name) == (kind, name) for each in open_alarms(connection)):
        return None
    active = sa.select(revisions.c.model).where(revisions.c.revision == locked.revision)
    model = connection.execute(active).scalar_one()
    return add_alarm(connection, kind, name, locked.revision, model, detail, **facts)


def close_alarms(connection: sa.Connection, locked: Head, kind: Kind, name: str) -> None:
    """For a cause that has passed."""
    for each in open_alarms(connection):
        if (each.kind, each.name) == (kind, name):
            acknowledge_alarm(connection, locked, each.id, CLOSED_BY)


def reword_alarm(connection: sa.Connection, number: int, detail: str, **facts: Any) -> None:
    connection.execute(
        alarms.update().where(alarms.c.id == number).values(detail=detail, facts=facts)
    )


def acknowledge_alarm(
    connection: sa.Connection, locked: Head, number: int, author: str | None
) -> Alarm:
    """The first acknowledgement stands, and a later one changes nothing."""
    is_it = alarms.c.id == number
    closed = {"acknowledged_at": now(), "acknowledged_by": author}
    update = alarms.update().values(**closed, resume_after=locked.last_decision)
    connection.execute(update.where(is_it, _OPEN))
    row = connection.execute(alarms.select().where(is_it)).one_or_none()
    if row is None:
        raise NotFound(f"There is no alarm {number}. GET /alarms lists them.")
    return Alarm.of(row)


def last_alarm(connection: sa.Connection) -> int:
    return next_id(connection, alarms) - 1


def open_alarms(connection: sa.Connection) -> list[Alarm]:
    rows = connection.execute(alarms.select().where(_OPEN).order_by(alarms.c.id))
    return [Alarm.of(row) for row in rows]


def latest_alarms(
    connection: sa.Connection, first_revision: int, names: Collection[str]
) -> dict[tuple[str, str], Alarm]:
    """By kind and name, the latest alarm of any model that has served from that revision on."""
    models = sa.select(revisions.c.model).where(revisions.c.revision >= first_revision)
    latest = (
        sa.select(sa.func.max(alarms.c.id))
        .where(alarms.c.model.in_(models), alarms.c.name.in_(names))
        .group_by(alarms.c.kind, alarms.c.name)
    )
    rows = connection.execute(alarms.select().where(alarms.c.id.in_(latest)))
    return {(row.kind, row.name): Alarm.of(row) for row in rows}


def list_alarms(
    connection: sa.Connection,
    ids: range,
    limit: int,
    *,
    falling: bool = False,
    is_open: bool | None = None,
) -> list[Alarm]:
    number = alarms.c.id
    query = alarms.select().where(number.between(ids.start, ids.stop - 1))
    if is_open is not None:
        query = query.where(_OPEN if is_open else ~_OPEN)
    rows = connection.execute(query.order_by(number.desc() if falling else number).limit(limit))
    return [Alarm.of(row) for row in rows]
