"""Steps: what the line changes by itself between revisions, such as a hold after an alarm.

A decision names its step beside its revision, so it still replays. A step adds nothing to the
history, and makes nobody's `If-Match` stale.
"""

from typing import Any

import sqlalchemy as sa

from demur.ledger.head import Head
from demur.ledger.schema import head, revisions, steps
from demur.ledger.times import now


def add_step(connection: sa.Connection, locked: Head, state: dict[str, Any]) -> None:
    """Store the next step and make it the present one."""
    step = {"id": locked.step + 1, "at": now(), "after_decision": locked.last_decision}
    connection.execute(steps.insert(), step | {"state": state})
    connection.execute(head.update().values(step=step["id"]))


def read_step(connection: sa.Connection, number: int) -> dict[str, Any]:
    """A step's state. Step 0, which every line starts with, has none."""
    if not number:
        return {}
    query = sa.select(steps.c.state).where(steps.c.id == number)
    return dict(connection.execute(query).scalar_one())


def read_steps(connection: sa.Connection, first: int, last: int) -> dict[int, dict[str, Any]]:
    """The states of the steps from `first` to `last`."""
    query = sa.select(steps.c.id, steps.c.state).where(steps.c.id.between(first, last))
    return {0: {}} | dict(connection.execute(query).all())


def policies_over(connection: sa.Connection, ids: range) -> list[tuple[int, dict[str, Any]]]:
    """The policies under which these decisions were made, in order, as (first decision, policy)."""
    if not ids:
        return []
    number, after, policy = revisions.c["revision", "after_decision", "policy"]
    earlier = sa.select(policy).where(after < ids.start).order_by(after.desc(), number.desc())
    firsts = {ids.start: connection.scalars(earlier.limit(1)).one()}
    later = sa.select(after + 1, policy).where(after.between(ids.start, ids.stop - 2))
    firsts.update(connection.execute(later.order_by(after, number)).all())
    return list(firsts.items())
