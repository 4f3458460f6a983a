"""The dry runs of recalibrations, kept for a while so that any replica can apply one."""

from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.ledger.schema import dry_runs
from demur.ledger.times import SKEW, now

MOST_KEPT, KEPT_FOR = 8, timedelta(hours=24)

_IS_OPEN = dry_runs.c.revision.is_(None)


@dataclass(frozen=True)
class DryRun:
    """key       a digest of the request, if it had an idempotency key

    lineage       the revision that brought in the model that it is to replace
    asked         the options, and the policy that was in effect
    last_outcome  the last that it could have seen
    shown         the rule and the result, or else the refusal's nearest policy
    revision      the one that it became
    """

    id: str
    at: datetime
    key: bytes | None
    lineage: int
    asked: dict[str, Any]
    model: str
    last_outcome: int
    shown: dict[str, Any]
    revision: int | None = None


_LISTED = sa.select(*(dry_runs.c[each.name] for each in fields(DryRun)))


def add_dry_run(connection: sa.Connection, dry_run: DryRun, used: Any, bundle: bytes) -> None:
    """It displaces the oldest, if there are too many. The head must be locked."""
    newest = sa.select(dry_runs.c.id).where(_IS_OPEN).order_by(dry_runs.c.at.desc())
    displaced = connection.scalars(newest).all()[MOST_KEPT - 1 :]
    connection.execute(dry_runs.delete().where(dry_runs.c.id.in_(displaced)))
    connection.execute(dry_runs.insert(), vars(dry_run) | {"used": used, "bundle": bundle})


def open_dry_runs(connection: sa.Connection) -> list[DryRun]:
    """Those that have neither been applied nor expired, the newest first."""
    query = _LISTED.where(_IS_OPEN, _is_fresh())
    return [DryRun(*row) for row in connection.execute(query.order_by(dry_runs.c.at.desc()))]


def read_content(connection: sa.Connection, name: str) -> tuple[Any, bytes] | None:
    """The decisions that it used and its packed model, unless those have gone."""
    query = sa.select(dry_runs.c.used, dry_runs.c.bundle).where(dry_runs.c.id == name, _IS_OPEN)
    row = connection.execute(query).one_or_none()
    return (row.used, bytes(row.bundle)) if row else None


def mark_applied(connection: sa.Connection, name: str, revision: int) -> None:
    """Only its name is still needed. The head must be locked."""
    emptied = {"revision": revision, "shown": {}, "used": None, "bundle": None}
    connection.execute(dry_runs.update().where(dry_runs.c.id == name).values(emptied))


def applied_as(connection: sa.Connection, name: str) -> int | None:
    """The revision that a dry run became."""
    query: sa.Select[int | None] = sa.select(dry_runs.c.revision).where(dry_runs.c.id == name)
    return connection.scalar(query)


def dry_run_behind(connection: sa.Connection, revision: int) -> str | None:
    query: sa.Select[str] = sa.select(dry_runs.c.id).where(dry_runs.c.revision == revision)
    return connection.scalar(query)


def _is_fresh() -> sa.ColumnElement[bool]:
    """One from the future was stamped by a wrong clock, and is of unknown age."""
    return dry_runs.c.at.between(now() - KEPT_FOR, now() + SKEW)


def expire_dry_runs(database: Database) -> None:
    expired = _IS_OPEN, ~_is_fresh()
    with database.read() as connection:
        if not connection.scalar(sa.select(sa.exists().where(*expired))):
            return
    with database.write() as connection:
        lock_head(connection)
        connection.execute(dry_runs.delete().where(*expired))
