"""Limits that change at a set time. Every worker watches the clock; one of them commits."""

from datetime import datetime

import sqlalchemy as sa

from demur.errors import InvalidInput, NotPending, SolveTimeout, StaleRevision
from demur.ledger import schedule
from demur.ledger.database import Database
from demur.ledger.head import Head, lock_head
from demur.ledger.schedule import ScheduledChange
from demur.rules.policy import Policy
from demur.rules.results import Refusal
from demur.service.documents import parse_policy
from demur.service.policies import Policies


class Timetable:
    """Every method blocks, and may be called from any thread."""

    def __init__(self, database: Database, policies: Policies) -> None:
        self._database = database
        self._policies = policies

    def add(
        self, at: datetime, policy: Policy, author: str | None, if_revision: int | None = None
    ) -> ScheduledChange:
        """Schedule a policy that would be accepted today."""
        with self._policies.solved(policy) as (connection, locked, verdict):
            if if_revision is not None and if_revision < locked.revision:
                raise StaleRevision(
                    f"Revision {locked.revision} has replaced {if_revision} already. "
                    "GET /constraints to see what has changed.",
                    revision=locked.revision,
                )
            if isinstance(verdict.answer, Refusal):
                verdict.record(connection, locked, "schedule", author)
            else:
                filled = verdict.answer.policy.model_dump(mode="json")
                change = schedule.add_scheduled(connection, at, author, filled, if_revision)
        verdict.solution()  # Raises the refusal, now that it is committed.
        return change

    def cancel(self, number: int) -> None:
        with self._database.write() as connection:
            lock_head(connection)
            change = schedule.read_scheduled(connection, number)
            if change.status not in ("pending", "cancelled"):
                raise NotPending(
                    f"Change {number} is {change.status} already, so it cannot be cancelled."
                )
            schedule.settle(connection, number, "cancelled")

    def next_due(self) -> datetime | None:
        with self._database.read() as connection:
            return schedule.next_due(connection)

    def apply_due(self, by: datetime) -> None:
        """Solve and apply the latest change that is due `by` then, and supersede those before."""
        with self._database.read() as connection:
            due = schedule.list_due(connection, by)
        if not due:
            return
        change = due[-1]
        try:
            with self._policies.solved(parse_policy(change.policy)) as (connection, head, verdict):
                if not _claim(connection, head, change):
                    return
                stored = verdict.record(connection, head, "schedule", change.author)
                if isinstance(stored, Refusal):
                    schedule.settle(connection, change.id, "refused", detail=stored.detail)
                else:
                    schedule.settle(connection, change.id, "applied", revision=stored.revision)
        except (InvalidInput, SolveTimeout) as error:  # As when a new model lacks a class.
            with self._database.write() as connection:
                if _claim(connection, lock_head(connection), change):
                    schedule.settle(connection, change.id, "refused", detail=error.detail)


def _claim(connection: sa.Connection, locked: Head, change: ScheduledChange) -> bool:
    """Whether this transaction is the one to apply `change`. It supersedes the earlier ones."""
    if schedule.read_scheduled(connection, change.id).status != "pending":
        return False
    for other in schedule.list_due(connection, change.at):
        if (other.at, other.id) < (change.at, change.id):
            detail = f"Change {change.id} was due as well, and is later."
            schedule.settle(connection, other.id, "superseded", detail=detail)
    if change.if_revision not in (None, locked.revision):
        detail = f"Revision {locked.revision} was active, and not {change.if_revision}."
        schedule.settle(connection, change.id, "superseded", detail=detail)
        return False
    return True
