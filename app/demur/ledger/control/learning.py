"""Where the line's learning stands, and the lease that lets one worker train at a time."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from demur.ledger.schema import learning, outcomes


@dataclass(frozen=True)
class LearningState:
    """outcome, decision  the last of each that the latest finished refit could have seen

    holder             names the lease, while a refit is under way
    until              when the lease lapses. With no holder, when a failed refit is tried again
    failures           how many refits in a row did not finish
    trainer_seen       when a worker that can train was last alive
    latest             what became of the latest refit
    """

    outcome: int = 0
    decision: int = 0
    holder: str | None = None
    until: datetime | None = None
    failures: int = 0
    trainer_seen: datetime | None = None
    latest: dict[str, Any] | None = None


def read_learning(connection: sa.Connection) -> LearningState:
    row = connection.execute(sa.select(*learning.c[1:])).one_or_none()
    return LearningState(**row._asdict()) if row else LearningState()


def update_learning(connection: sa.Connection, **changes: Any) -> None:
    """The head must be locked."""
    if not connection.execute(learning.update().values(changes)).rowcount:
        connection.execute(learning.insert(), vars(LearningState()) | changes | {"id": 1})


def count_corrections(connection: sa.Connection, ids: range, last_decision: int) -> int:
    """How many of these outcomes changed the class of a decision up to `last_decision`."""
    earlier = outcomes.alias()
    query = sa.select(sa.func.count()).select_from(
        outcomes.join(earlier, earlier.c.id == outcomes.c.replaces)
    )
    query = query.where(
        outcomes.c.id.between(ids.start, ids.stop - 1),
        outcomes.c.decision <= last_decision,
        outcomes.c.truth != earlier.c.truth,
    )
    return int(connection.execute(query).scalar_one())


def corrected_since(connection: sa.Connection, last_outcome: int) -> set[int]:
    """The decisions whose class a later outcome than that one has changed."""
    earlier = outcomes.alias()
    query = sa.select(outcomes.c.decision).join(earlier, earlier.c.id == outcomes.c.replaces)
    query = query.where(outcomes.c.id > last_outcome, outcomes.c.truth != earlier.c.truth)
    return set(connection.scalars(query))


def count_truths(connection: sa.Connection, ids: range) -> dict[str, int]:
    """By class, how many of these outcomes there are."""
    query = sa.select(outcomes.c.truth, sa.func.count()).group_by(outcomes.c.truth)
    return dict(
        connection.execute(query.where(outcomes.c.id.between(ids.start, ids.stop - 1))).all()
    )
