"""The true classes of decisions. A correction is one more outcome, and the latest holds."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

from demur.ledger.log.new_classes import count_new_classes
from demur.ledger.schema import contexts, decisions, head, outcomes
from demur.ledger.times import now

Key = TypeVar("Key", int, str)


class Finding(NamedTuple):
    """The true class that an inspector reports. A `new_class` is one that the model lacked."""

    decision: int
    ref: str | None
    truth: str
    inspector: str | None
    note: str | None = None
    new_class: bool = False


@dataclass(frozen=True)
class Outcome:
    """A stored finding. `author` names the key that sent it, and `replaces` what it corrects."""

    id: int
    at: datetime
    decision: int
    ref: str | None
    truth: str
    inspector: str | None
    author: str | None
    replaces: int | None
    note: str | None = None
    new_class: bool = False


def add_outcomes(
    connection: sa.Connection, findings: Sequence[Finding], author: str | None
) -> list[Outcome]:
    """Store the findings, and return the outcome of each. The head must be locked.

    A finding that repeats its decision's latest outcome, and adds no note, stores nothing and
    returns that outcome.
    """
    numbers = {finding.decision for finding in findings}
    current = latest_outcomes(connection, numbers)
    unanswered = numbers - current.keys()
    last, at = last_outcome(connection), now()
    new: list[Outcome] = []
    became, changes = [], Counter[str]()
    for finding in findings:
        outcome = current.get(finding.decision)
        if (
            outcome is None
            or outcome.truth != finding.truth
            or finding.note not in (None, outcome.note)
        ):
            if outcome and outcome.new_class:
                changes[outcome.truth] -= 1
            changes[finding.truth] += finding.new_class
            replaces = outcome.id if outcome else None
            outcome = Outcome(
                last + len(new) + 1, at, author=author, replaces=replaces, **finding._asdict()
            )
            current[finding.decision] = outcome
            new.append(outcome)
        became.append(outcome)
    if new:
        connection.execute(outcomes.insert(), [vars(outcome) for outcome in new])
        connection.execute(head.update().values(last_outcome=new[-1].id))
        count_new_classes(connection, changes)
    stop_waiting(connection, unanswered)
    return became


def stop_waiting(connection: sa.Connection, numbers: Collection[int]) -> None:
    """Take these decisions out of the queue. They have an outcome, or their part another place."""
    for some in in_chunks(numbers):
        for table in (decisions, contexts):
            connection.execute(table.update().where(table.c.id.in_(some)).values(answered=True))


def last_outcome(connection: sa.Connection) -> int:
    return int(connection.execute(sa.select(head.c.last_outcome)).scalar_one())


def outcomes_of(connection: sa.Connection, numbers: Collection[int]) -> list[Outcome]:
    """All outcomes of these decisions. Those of one decision come oldest first."""
    query = outcomes.select().order_by(outcomes.c.decision, outcomes.c.id)
    return [
        Outcome(*row)
        for some in in_chunks(numbers)
        for row in connection.execute(query.where(outcomes.c.decision.in_(some)))
    ]


def latest_outcomes(connection: sa.Connection, numbers: Collection[int]) -> dict[int, Outcome]:
    """The latest outcome of each of these decisions that has one, by decision id."""
    return {outcome.decision: outcome for outcome in outcomes_of(connection, numbers)}


def list_outcomes(
    connection: sa.Connection, ids: range, limit: int, *, falling: bool = False
) -> list[Outcome]:
    number = outcomes.c.id
    query = outcomes.select().where(number.between(ids.start, ids.stop - 1))
    rows = connection.execute(query.order_by(number.desc() if falling else number).limit(limit))
    return [Outcome(*row) for row in rows]


def origins_of(
    connection: sa.Connection, numbers: Collection[int]
) -> dict[int, tuple[str | None, int]]:
    """The ref and the revision of each of these decisions that is in the log."""
    query = sa.select(decisions.c.id, decisions.c.ref, decisions.c.revision)
    return {
        number: (ref, revision)
        for some in in_chunks(numbers)
        for number, ref, revision in connection.execute(query.where(decisions.c.id.in_(some)))
    }


def in_chunks(numbers: Iterable[Key], size: int = 500) -> list[list[Key]]:
    """The ids or refs, sorted, in chunks that fit the parameter limit of one statement."""
    ordered = sorted(numbers)
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]
