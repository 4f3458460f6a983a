"""Revisions and refusals: every policy that was asked for, and what became of it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from demur.errors import NotFound
from demur.ledger import schema
from demur.ledger.gaps import Span
from demur.ledger.head import Head, next_id, read_gaps, read_head
from demur.ledger.times import now

Cause = Literal["start", "put", "restore", "schedule", "deploy", "recalibrate", "learn"]


@dataclass(frozen=True)
class Change:
    """A policy that somebody asked for, on a model."""

    author: str | None
    cause: Cause
    model: str
    policy: dict[str, Any]


@dataclass(frozen=True)
class Revision(Change):
    """A change that was made. Its `rule` is served as stored, and never solved again.

    Until somebody has `stated` a policy, the line has a blank one and holds every part.
    """

    revision: int
    at: datetime
    rule: dict[str, Any]
    result: dict[str, Any]
    after_decision: int
    stated: bool


@dataclass(frozen=True)
class RefusedChange(Change):
    """A change that was not made, so that `revision` stayed active."""

    id: int
    at: datetime
    revision: int
    refusal: dict[str, Any]


def add_revision(
    connection: sa.Connection,
    locked: Head,
    change: Change,
    rule: dict[str, Any],
    result: dict[str, Any],
    stated: bool | None = None,
) -> Revision:
    """Store the next revision and make it active. By default it is `stated` if the last was."""
    revision = Revision(
        **vars(change),
        revision=locked.revision + 1,
        at=now(),
        rule=rule,
        result=result,
        after_decision=locked.last_decision,
        stated=read_active(connection).stated if stated is None else stated,
    )
    connection.execute(schema.revisions.insert(), vars(revision))
    connection.execute(schema.head.update().values(revision=revision.revision))
    return revision


def add_refusal(
    connection: sa.Connection, locked: Head, change: Change, refusal: dict[str, Any]
) -> RefusedChange:
    refused = RefusedChange(
        **vars(change),
        id=next_id(connection, schema.refusals),
        at=now(),
        revision=locked.revision,
        refusal=refusal,
    )
    connection.execute(schema.refusals.insert(), vars(refused))
    return refused


def read_revision(connection: sa.Connection, number: int) -> Revision:
    query = schema.revisions.select().where(schema.revisions.c.revision == number)
    row = connection.execute(query).one_or_none()
    if row is None:
        raise NotFound(f"There is no revision {number}. GET /constraints/history lists them.")
    return Revision(**row._asdict())


def read_active(connection: sa.Connection) -> Revision:
    return read_revision(connection, read_head(connection).revision)


def alike_revisions(connection: sa.Connection, active: int) -> Span:
    """The last revision that somebody made, and those that learning or a restored copy added."""
    number, gaps = schema.revisions.c.revision, read_gaps(connection, "revisions")
    made = sa.select(number).where(number <= active, schema.revisions.c.cause != "learn")
    made = made.where(number.not_in([gap.stop for gap in gaps.skipped]))
    return Span(connection.scalar(made.order_by(number.desc()).limit(1)) or 0, active + 1, gaps)


def first_of_lineage(connection: sa.Connection, revision: int, known: int = 0) -> int | None:
    """The revision that brought in this one's model, or the model that it was learned from.

    Only revisions after `known` are searched. None if it is not among those.
    """
    this, before = schema.revisions, schema.revisions.alias()
    query = sa.select(this.c.revision).join(before, before.c.revision == this.c.revision - 1)
    query = query.where(
        this.c.revision.between(known + 1, revision),
        this.c.cause != "learn",
        this.c.model != before.c.model,
    )
    found = connection.scalar(query.order_by(this.c.revision.desc()).limit(1))
    return found or (None if known else 1)


def start_of_service(connection: sa.Connection, models: Collection[str], revision: int) -> int:
    """The last decision before `models` began their unbroken service up to `revision`."""
    number, model = schema.revisions.c.revision, schema.revisions.c.model
    others = sa.select(sa.func.max(number)).where(number <= revision, model.not_in(models))
    other = connection.scalar(others)
    return read_revision(connection, other + 1).after_decision if other else 0


def has_served(connection: sa.Connection, model: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(schema.revisions.c.model == model))))


def list_revisions(
    connection: sa.Connection,
    after: int,
    limit: int,
    *,
    falling: bool = False,
    condensed: bool = False,
) -> list[Revision]:
    query = _page(schema.revisions, "revision", after, falling, condensed).limit(limit)
    return [Revision(**row._asdict()) for row in connection.execute(query)]


def list_models(connection: sa.Connection, first: int, last: int) -> list[str]:
    """The models of the revisions from `first` to `last`, the most recently used first."""
    number, model = schema.revisions.c.revision, schema.revisions.c.model
    query = sa.select(model).where(number.between(first, last)).group_by(model)
    return list(connection.scalars(query.order_by(sa.func.max(number).desc())))


def list_refusals(
    connection: sa.Connection,
    after: int,
    limit: int,
    *,
    falling: bool = False,
    condensed: bool = False,
) -> list[RefusedChange]:
    query = _page(schema.refusals, "id", after, falling, condensed).limit(limit)
    return [RefusedChange(**row._asdict()) for row in connection.execute(query)]


def _page(table: sa.Table, key: str, after: int, falling: bool, condensed: bool) -> sa.Select[Any]:
    """The rows beyond `after`, where 0 is the start in either order.

    If `condensed`, only the last of each unbroken run of learning's rows is among them.
    """
    number = table.c[key]
    query = table.select().order_by(number.desc() if falling else number)
    if after:
        query = query.where(number < after if falling else number > after)
    if condensed:
        later = table.alias()
        goes_on = sa.exists().where(later.c[key] == number + 1, later.c.cause == "learn")
        query = query.where(sa.or_(table.c.cause != "learn", ~goes_on))
    return query
