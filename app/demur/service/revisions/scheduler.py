"""Limits that change at a set time. Every worker watches the clock; one of them commits."""

from dataclasses import replace
from datetime import datetime, timedelta

import sqlalchemy as sa

from demur.errors import InvalidInput, NotPending, SolveTimeout, StaleRevision, TooLarge
from demur.ledger import schedule
from demur.ledger.alarms import Alarm
from demur.ledger.database import Database
from demur.ledger.head import Head, lock_head
from demur.ledger.receipts import IdempotencyKey, recall_id, remember_id
from demur.ledger.schedule import ScheduledChange
from demur.ledger.times import now
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Refusal
from demur.service.monitor.alarms import add_schedule_alarm, log_alarm
from demur.service.revisions.policies import Policies
from demur.service.revisions.revising import log_change, solved

_UNSOLVABLE = InvalidInput, SolveTimeout, TooLarge  # As when a new model lacks a class.


class Scheduler:
    """Every method blocks, and may be called from any thread."""

    def __init__(self, database: Database, policies: Policies) -> None:
        self._database = database
        self._policies = policies

    def add(
        self,
        at: datetime,
        policy: Policy,
        author: str | None,
        if_revision: int | None = None,
        idempotency_key: IdempotencyKey | None = None,
    ) -> ScheduledChange:
        """Schedule a policy that would be accepted today."""
        with self._database.read() as connection:
            if first := _as_first_answered(connection, idempotency_key):
                return first
        # A minute back is a slow clock. Further back is a slip, and would apply at once.
        if at < now() - timedelta(minutes=1):
            raise InvalidInput(
                "`at` has passed. To change the limits now, PUT /constraints.", field="at"
            )
        solve = self._policies.solving(policy)
        with solved(self._database, solve) as (connection, locked, solve_result):
            if first := _as_first_answered(connection, idempotency_key):
                return first
            if if_revision is not None and if_revision < locked.revision:
                raise StaleRevision(
                    f"Revision {locked.revision} has replaced {if_revision} already. "
                    "GET /constraints to see what has changed.",
                    revision=locked.revision,
                )
            if isinstance(solve_result.solved, Refusal):
                solve_result.record(connection, locked, "schedule", author)
            else:
                filled = solve_result.solved.policy.model_dump(mode="json")
                change = schedule.add_scheduled(connection, at, author, filled, if_revision)
                remember_id(connection, idempotency_key, change.id)
        if isinstance(solve_result.solved, Refusal):
            log_change(solve_result.solved, author)
        solve_result.solution()  # Raises the refusal, now that it is committed.
        return change

    def cancel(self, number: int, idempotency_key: IdempotencyKey | None = None) -> None:
        with self._database.write() as connection:
            lock_head(connection)
            if recall_id(connection, idempotency_key):
                return
            change = schedule.read_scheduled(connection, number)
            if change.status not in ("pending", "cancelled"):
                raise NotPending(
                    f"Change {number} is {change.status} already, so it cannot be cancelled."
                )
            schedule.settle(connection, number, "cancelled")
            remember_id(connection, idempotency_key, number)

    def change(self, number: int) -> ScheduledChange:
        with self._database.read() as connection:
            return schedule.read_scheduled(connection, number)

    def changes(
        self, after: int, limit: int, status: schedule.Status | None
    ) -> list[ScheduledChange]:
        with self._database.read() as connection:
            return schedule.list_scheduled(connection, after, limit, status)

    def next_due(self) -> datetime | None:
        with self._database.read() as connection:
            return schedule.next_due(connection)

    def apply_due(self, by: datetime) -> None:
        """Solve and apply the latest change that is due `by` then, and supersede those before."""
        with self._database.read() as connection:
            due = schedule.list_due(connection, by)
        if not due:
            return
        change, stored, alarm = due[-1], None, None
        try:
            solve = self._policies.solving(parse_policy(change.policy))
            with solved(self._database, solve) as (connection, locked, solve_result):
                if _take(connection, locked, change):
                    stored = solve_result.record(connection, locked, "schedule", change.author)
                if isinstance(stored, Refusal):
                    alarm = _refuse(connection, locked, change, stored.detail)
                elif stored:
                    schedule.settle(connection, change.id, "applied", revision=stored.revision)
        except _UNSOLVABLE as error:
            with self._database.write() as connection:
                if _take(connection, locked := lock_head(connection), change):
                    alarm = _refuse(connection, locked, change, error.detail)
        if stored:
            log_change(stored, change.author)
        if alarm:
            log_alarm(alarm)


def _refuse(connection: sa.Connection, locked: Head, change: ScheduledChange, why: str) -> Alarm:
    schedule.settle(connection, change.id, "refused", detail=why)
    return add_schedule_alarm(connection, locked, change.id, why)


def _as_first_answered(
    connection: sa.Connection, idempotency_key: IdempotencyKey | None
) -> ScheduledChange | None:
    if number := recall_id(connection, idempotency_key):
        change = schedule.read_scheduled(connection, number)
        return replace(change, status="pending", revision=None, detail=None)
    return None


def _take(connection: sa.Connection, locked: Head, change: ScheduledChange) -> bool:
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
