"""The running limits' accounts, in one row with the cursors up to which they are posted.

Both change in one transaction, so no crash can lose a charge or post it twice.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from demur.ledger.head import read_gaps
from demur.ledger.schema import balances, budget, outcomes
from demur.ledger.times import SKEW, now


@dataclass(frozen=True)
class Budget:
    """`version` is its optimistic lock.

    settled         decisions up to this one are in the accounts for good
    seen            those up to this one count, as parts in flight
    outcome         the last outcome that counts
    most_in_flight  the most decisions that were ever made ahead of `settled`
    """

    version: int
    settled: int
    seen: int
    outcome: int
    most_in_flight: int
    accounts: dict[str, dict[str, Any]]


def read_budget(connection: sa.Connection) -> Budget | None:
    """None on a line that never had a running limit."""
    row = connection.execute(budget.select()).one_or_none()
    return Budget(*row[1:]) if row else None


def store_budget(connection: sa.Connection, changed: Budget) -> None:
    """Store it as the next version, of which 1 is the first. The head must be locked."""
    values = vars(changed) | {"id": 1, "version": changed.version + 1}
    connection.execute((budget.update() if changed.version else budget.insert()).values(values))


def last_posted(connection: sa.Connection, last: int) -> int:
    """The last decision, up to `last`, that the accounts have no more need of."""
    stored = read_budget(connection)
    if stored is None:
        return last
    unposted = sa.select(outcomes.c.decision).where(outcomes.c.id > stored.outcome)
    return min(last, stored.settled, *(each - 1 for each in connection.scalars(unposted)))


def read_answered(connection: sa.Connection, ids: range) -> set[int]:
    """The decisions that the outcomes with these ids are about."""
    wanted = outcomes.c.id.between(ids.start, ids.stop - 1)
    return set(connection.scalars(sa.select(outcomes.c.decision).where(wanted)))


@dataclass(frozen=True)
class Balances:
    """A point of the accounts' history: by account, its balance and its state."""

    id: int
    at: datetime
    after_decision: int
    accounts: dict[str, list[Any]]


def add_balances(
    connection: sa.Connection, number: int, seen: int, accounts: dict[str, list[Any]]
) -> None:
    connection.execute(balances.insert(), vars(Balances(number, now(), seen, accounts)))


def latest_balances(connection: sa.Connection) -> Balances | None:
    row = connection.execute(balances.select().order_by(balances.c.id.desc()).limit(1)).first()
    return Balances(*row) if row else None


def list_balances(connection: sa.Connection, since: datetime, points: int) -> list[Balances]:
    """Up to about so many, evenly picked, from the last one before `since` to the latest."""
    number = balances.c.id
    earlier = sa.select(number).where(balances.c.at < since).order_by(balances.c.at.desc())
    first = connection.scalar(earlier.limit(1)) or connection.scalar(sa.func.min(number)) or 0
    last = connection.scalar(sa.func.max(number)) or 0
    gaps = read_gaps(connection, "balances")
    low, high = gaps.place(first), gaps.place(last)
    picked = {first, *map(gaps.at, range(high, low, -((high - low) // points + 1)))}
    is_past = balances.c.at < now() + SKEW  # Or a wrong clock stamped it.
    query = balances.select().where(number.in_(picked), is_past).order_by(number)
    return [Balances(*row) for row in connection.execute(query)]


def balances_after(connection: sa.Connection, number: int, limit: int) -> list[Balances]:
    query = balances.select().where(balances.c.id > number).order_by(balances.c.id).limit(limit)
    return [Balances(*row) for row in connection.execute(query)]
