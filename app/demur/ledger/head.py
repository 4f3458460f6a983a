"""The head row: where the log ends, which revision is active, and the lock on both."""

from dataclasses import dataclass

import sqlalchemy as sa

from demur.ledger.schema import head

_SELECT = sa.select(*head.c["ledger", "revision", "last_decision", "last_pruned", "step"])


@dataclass(frozen=True)
class Head:
    ledger: str
    revision: int
    last_decision: int
    last_pruned: int
    step: int


def read_head(connection: sa.Connection) -> Head:
    return Head(*connection.execute(_SELECT).one())


def last_decision(connection: sa.Connection) -> int:
    return read_head(connection).last_decision


def lock_head(connection: sa.Connection) -> Head:
    """The head, which no other writer can change until this transaction ends."""
    return Head(*connection.execute(_SELECT.with_for_update()).one())


def next_id(connection: sa.Connection, table: sa.Table) -> int:
    """The next id of a table that is never deleted from. The head must be locked."""
    return int(connection.scalar(sa.select(sa.func.max(table.c.id))) or 0) + 1
