"""Finds the audits and decisions that the monitor reads, without scanning the log."""

from collections.abc import Collection, Iterator
from typing import Any

import sqlalchemy as sa

from demur.ledger.log.outcomes import in_chunks
from demur.ledger.schema import decisions, revisions


def start_of_service(connection: sa.Connection, models: Collection[str], revision: int) -> int:
    """The last decision before `models` began their unbroken service up to `revision`."""
    number = revisions.c.revision
    others = sa.select(number).where(number <= revision, revisions.c.model.not_in(models))
    other = connection.scalar(others.order_by(number.desc()).limit(1))
    if other is None:
        return 0
    after = sa.select(revisions.c.after_decision).where(number == other + 1)
    return int(connection.execute(after).scalar_one())


def read_rows(
    connection: sa.Connection, numbers: Collection[int], *columns: str
) -> Iterator[sa.Row[*tuple[Any, ...]]]:
    """The id and some columns of these decisions, by rising id. Pruned ones are left out."""
    number = decisions.c.id
    query = sa.select(number, *(decisions.c[name] for name in columns)).order_by(number)
    for some in in_chunks(numbers):
        is_run = some[-1] - some[0] < len(some)
        wanted = number.between(some[0], some[-1]) if is_run else number.in_(some)
        yield from connection.execute(query.where(wanted)).all()
