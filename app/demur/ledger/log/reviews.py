"""The review queue: its length, who has claimed what, and the second inspections."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from demur.ledger.log.outcomes import in_chunks
from demur.ledger.log.search import Filter, count_found
from demur.ledger.schema import claims, outcomes, rechecks
from demur.ledger.times import now

MOST_COUNTED = 100_000


class Recheck(NamedTuple):
    """An inspected part that was drawn for a second inspector."""

    decision: int
    done: bool
    first_by: str
    first_class: str
    second_by: str | None = None
    second_class: str | None = None
    second_note: str | None = None
    handed_to: list[str] | None = None  # All who were given it blind.


_RECHECKS = sa.select(*rechecks.c[Recheck._fields])


def count_pending(connection: sa.Connection, *, audit: bool | None = None) -> int:
    """The held parts with no outcome, counted in the index up to MOST_COUNTED of each kind."""
    return count_found(connection, Filter(pending=True, audit=audit), MOST_COUNTED)


def live_claims(connection: sa.Connection, first: datetime, last: datetime) -> dict[int, str]:
    """By decision, who holds it by a claim that ends between these times."""
    is_live = claims.c.until.between(first, last)
    return dict(
        connection.execute(sa.select(*claims.c["decision", "inspector"]).where(is_live)).all()
    )


def replace_claims(
    connection: sa.Connection,
    inspector: str,
    held: Sequence[int],
    numbers: Sequence[int],
    until: datetime,
) -> None:
    """The inspector gives back what they `held`, and takes `numbers`. The head must be locked."""
    ended = sa.or_(claims.c.until < now(), claims.c.decision.in_([*held, *numbers]))
    connection.execute(claims.delete().where(ended))
    if numbers:
        rows = [{"decision": each, "inspector": inspector, "until": until} for each in numbers]
        connection.execute(claims.insert(), rows)


def end_claims(connection: sa.Connection, numbers: Collection[int]) -> None:
    for some in in_chunks(numbers):
        connection.execute(claims.delete().where(claims.c.decision.in_(some)))


def add_rechecks(connection: sa.Connection, drawn: Sequence[Recheck]) -> None:
    if drawn:
        connection.execute(rechecks.insert(), [each._asdict() for each in drawn])


def update_recheck(connection: sa.Connection, recheck: Recheck) -> None:
    is_it = rechecks.c.decision == recheck.decision
    connection.execute(rechecks.update().where(is_it).values(recheck._asdict()))


def rechecks_of(connection: sa.Connection, numbers: Collection[int]) -> dict[int, Recheck]:
    return {
        row.decision: Recheck(*row)
        for some in in_chunks(numbers)
        for row in connection.execute(_RECHECKS.where(rechecks.c.decision.in_(some)))
    }


def open_rechecks(
    connection: sa.Connection, limit: int, but: Collection[tuple[str | None, str | None]] = ()
) -> list[int]:
    """The oldest that are waiting, `but` those with an outcome by such an inspector and author."""
    query, row = sa.select(rechecks.c.decision).where(~rechecks.c.done), outcomes.c
    if but:
        theirs = sa.or_(*(sa.and_(row.inspector == by, row.author == key) for by, key in but))
        query = query.where(~sa.exists().where(row.decision == rechecks.c.decision, theirs))
    return list(connection.scalars(query.order_by(rechecks.c.decision).limit(limit)))


def done_rechecks(connection: sa.Connection, limit: int) -> list[Recheck]:
    """The newest first."""
    query = _RECHECKS.where(rechecks.c.done).order_by(rechecks.c.decision.desc())
    return [Recheck(*row) for row in connection.execute(query.limit(limit))]
