"""Where the line's learning stands, by its refits and by the outcomes since."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from demur.ledger.control.jobs import Job, find_jobs
from demur.ledger.schema import head, outcomes
from demur.ledger.times import now


@dataclass(frozen=True)
class LearningState:
    """outcome, decision  the last of each that the latest finished refit could have seen

    failures           how many refits have failed since
    latest             the last refit that is over
    """

    outcome: int = 0
    decision: int = 0
    failures: int = 0
    latest: Job | None = None


def read_learning(connection: sa.Connection) -> LearningState:
    refits = find_jobs(connection, kind="refit")
    done, failed = ([job for job in refits if job.state == state] for state in ("done", "failed"))
    seen = done[0].request if done else {}
    return LearningState(**seen, failures=len(failed), latest=next(iter(failed + done), None))


def last_trainer_seen(connection: sa.Connection) -> datetime | None:
    """When a worker that can train was last alive."""
    seen: datetime | None = connection.scalar(sa.select(head.c.trainer_seen))
    return seen


def note_trainer(connection: sa.Connection) -> None:
    connection.execute(head.update().values(trainer_seen=now()))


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
