"""The true classes of decisions. A correction is one more outcome, and the latest holds."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import not_
from typing import Annotated, NamedTuple, TypeVar

import sqlalchemy as sa
from pydantic import Field

from demur.ledger.schema import contexts, decisions, head, new_classes, outcomes
from demur.ledger.times import now
from demur.shapes import ClassName, Resource, Stamp

Key = TypeVar("Key", int, str)


class Finding(NamedTuple):
    """The true class that an inspector reports. A `new_class` is one that the model lacked."""

    decision: int
    ref: str | None
    truth: str
    inspector: str | None
    note: str | None = None
    new_class: bool = False


class Outcome(Resource):
    """A stored finding."""

    id: int = Field(description="The outcome's own id.")
    at: Stamp
    decision: int = Field(description="The id of the decision.")
    ref: str | None
    truth: ClassName
    new_class: bool = Field(description="The model that made the decision lacks this class.")
    note: str | None
    inspector: Annotated[
        str | None, Field(alias="by", description="Who said so, as the request put it.")
    ]
    author: str | None = Field(description="The name of the key that sent it.")
    replaces: int | None = Field(description="The outcome that this one corrects.")
    recheck: bool = Field(
        default=False,
        exclude_if=not_,
        description="A second inspection of the outcome `id`, which still stands.",
    )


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
                id=last + len(new) + 1, at=at, author=author, replaces=replaces, **finding._asdict()
            )
            current[finding.decision] = outcome
            new.append(outcome)
        became.append(outcome)
    if new:
        connection.execute(outcomes.insert(), [each.model_dump(by_alias=False) for each in new])
        connection.execute(head.update().values(last_outcome=new[-1].id))
        _count_new_classes(connection, changes)
    stop_waiting(connection, unanswered)
    return became


def read_new_classes(connection: sa.Connection) -> dict[str, int]:
    """By name, the parts found to be of a class that their model lacked. Pruning leaves these."""
    return dict(sorted((name, parts) for name, parts in connection.execute(new_classes.select())))


def _count_new_classes(connection: sa.Connection, changes: Mapping[str, int]) -> None:
    """Add to the counts, and forget a class that has no part left. The head must be locked."""
    for name, change in changes.items():
        if change:
            update = new_classes.update().where(new_classes.c.name == name)
            if not connection.execute(update.values(parts=new_classes.c.parts + change)).rowcount:
                connection.execute(new_classes.insert(), {"name": name, "parts": change})
    if any(change < 0 for change in changes.values()):
        connection.execute(new_classes.delete().where(new_classes.c.parts <= 0))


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
        Outcome(**row._mapping)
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
    return [Outcome(**row._mapping) for row in rows]


def in_chunks(numbers: Iterable[Key], size: int = 500) -> list[list[Key]]:
    """The ids or refs, sorted, in chunks that fit the parameter limit of one statement."""
    ordered = sorted(numbers)
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]
