"""Limits that change at a set time. Every worker watches the clock; one of them commits."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa
from pydantic import Field

from demur.errors import (
    InvalidInput,
    NotPending,
    PolicyRefused,
    SolveTimeout,
    StaleRevision,
    TooLarge,
)
from demur.ledger.callers.receipts import IdempotencyKey, recall_id, remember_id
from demur.ledger.control import alarms, schedule
from demur.ledger.control.revisions import Revision
from demur.ledger.control.schedule import Booking
from demur.ledger.engine.database import Database
from demur.ledger.head import Head, lock_head
from demur.ledger.schema import MAX_ID
from demur.ledger.times import Moment, now
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.results.dropping import word_dropped
from demur.rules.results.results import DroppedLimit, Refusal
from demur.service.revisions.outlook import (
    Outlook,
    has_same_limits,
    is_still_wanted,
    known_policies,
    look_ahead,
    schedule_notices,
)
from demur.service.revisions.policies import Policies
from demur.service.revisions.resources import StoredPolicy
from demur.service.revisions.revising import ChangeRequest, SolveResult, revise
from demur.shapes import Shape

_UNSOLVABLE = InvalidInput, SolveTimeout, TooLarge  # As when a new model lacks a class.
_TRIES = 3


class ScheduleRequest(Shape):
    at: Moment
    policy: Policy
    if_revision: int | None = Field(
        default=None,
        ge=1,
        le=MAX_ID,
        strict=True,
        description="Apply it only if nothing but the model has changed since this revision.",
    )
    keep_newer: bool = Field(
        default=False, strict=True, description="Keep each limit that somebody changes meanwhile."
    )


class ScheduledChange(Booking):
    """A policy to apply at the time `at`. Every status but `pending` is final."""

    policy: StoredPolicy
    outlook: Outlook | None = Field(default=None, description="In a list that asks for it.")
    dropped: list[DroppedLimit] = Field(
        default=[], description="While it is pending: the limits that it will drop."
    )
    warnings: list[str] = Field(default=[], description="The same in words.")


class Scheduler:
    """Every method blocks, and may be called from any thread."""

    def __init__(self, database: Database, policies: Policies) -> None:
        self._database = database
        self._policies = policies
        self._timeouts = Counter[int]()

    def add(
        self, asked: ScheduleRequest, author: str | None, key: IdempotencyKey | None = None
    ) -> ScheduledChange:
        """Schedule a policy that would be accepted today."""
        request = _BookingRequest(asked, author, key)
        change = revise(self._database, request, self._policies.solving(asked.policy))
        with self._database.read() as connection:
            return _shown(connection, [change])[0]

    def cancel(
        self, number: int, idempotency_key: IdempotencyKey | None = None, author: str | None = None
    ) -> None:
        with self._database.write() as connection:
            lock_head(connection)
            if recall_id(connection, idempotency_key):
                return
            change = schedule.read_scheduled(connection, number)
            if change.status not in ("pending", "cancelled"):
                raise NotPending(
                    f"Change {number} is {change.status} already, so it cannot be cancelled."
                )
            schedule.settle(connection, number, "cancelled", by=author)
            remember_id(connection, idempotency_key, number)

    def change(self, number: int) -> ScheduledChange:
        with self._database.read() as connection:
            return _shown(connection, [schedule.read_scheduled(connection, number)])[0]

    def changes(
        self, after: int, limit: int, status: schedule.Status | None, with_outlooks: bool
    ) -> list[ScheduledChange]:
        with self._database.read() as connection:
            page = schedule.list_scheduled(connection, after, limit, status)
            return _shown(connection, page, with_outlooks)

    def notices(self) -> list[str]:
        with self._database.read() as connection:
            return schedule_notices(connection)

    def next_due(self) -> datetime | None:
        with self._database.read() as connection:
            return schedule.next_due(connection)

    def apply_due(self, by: datetime) -> None:
        """Solve and apply the latest change that is due `by` then, and supersede those before."""
        with self._database.read() as connection:
            due = schedule.list_due(connection, by)
        if not due:
            return
        change, request = due[-1], _DueChange(due[-1])

        def solve(active: Revision) -> SolveResult:
            with self._database.read() as connection:  # With what the overdue ones would have done.
                outlook = look_ahead(connection).get(change.id)
            request.kept = outlook.kept if outlook else []
            wanted = outlook.after if outlook else change.policy
            return self._policies.solving(parse_policy(wanted))(active)

        try:
            revise(self._database, request, solve, keeps_policy=change.keep_newer)
        except PolicyRefused:
            pass  # It is stored, with its alarm.
        except _UNSOLVABLE as error:
            self._timeouts[change.id] += isinstance(error, SolveTimeout)
            if isinstance(error, SolveTimeout) and self._timeouts[change.id] < _TRIES:
                raise  # The machine may just have been busy, or paused.
            with self._database.write() as connection:
                if not request.check_locked(connection, locked := lock_head(connection)):
                    request.give_up(connection, locked, error.detail)


def _shown(
    connection: sa.Connection, changes: Sequence[Booking], with_outlooks: bool = False
) -> list[ScheduledChange]:
    outlooks = look_ahead(connection) if any(each.status == "pending" for each in changes) else {}

    def shown(change: Booking) -> ScheduledChange:
        outlook = outlooks.get(change.id)
        dropped = outlook.dropped_limits if outlook else []
        return ScheduledChange.of(
            change,
            outlook=outlook if with_outlooks else None,
            dropped=dropped,
            warnings=word_dropped(dropped),
        )

    return [shown(change) for change in changes]


class _BookingRequest(ChangeRequest[Booking]):
    """Stores the policy for later, if it would be accepted today."""

    def __init__(
        self, asked: ScheduleRequest, author: str | None, key: IdempotencyKey | None
    ) -> None:
        super().__init__("schedule", author)
        self._asked, self._key = asked, key

    def check(self, connection: sa.Connection) -> Booking | None:
        first = self._first_answer(connection)
        # A minute back may be a slow clock. Further back is a mistake, and would apply at once.
        if first is None and self._asked.at < now() - timedelta(minutes=1):
            raise InvalidInput(
                "`at` has passed. To change the limits now, PUT /constraints.", field="at"
            )
        return first

    def check_locked(self, connection: sa.Connection, locked: Head) -> Booking | None:
        first = self._first_answer(connection)
        wanted = min(self._asked.if_revision or locked.revision, locked.revision)
        if first is None and not has_same_limits(connection, wanted, locked.revision):
            raise StaleRevision(
                f"Revision {locked.revision} has replaced {self._asked.if_revision} already. "
                "GET /constraints to see what has changed.",
                revision=locked.revision,
            )
        return first

    def accept(self, connection: sa.Connection, locked: Head, solved: SolveResult) -> Booking:
        change = schedule.add_scheduled(
            connection,
            at=self._asked.at,
            author=self.author,
            policy=solved.policy.model_dump(mode="json"),
            if_revision=self._asked.if_revision,
            keep_newer=self._asked.keep_newer,
            known=known_policies(connection, self._asked.at),
        )
        remember_id(connection, self._key, change.id)
        return change

    def _first_answer(self, connection: sa.Connection) -> Booking | None:
        if number := recall_id(connection, self._key):
            change = schedule.read_scheduled(connection, number)
            unsettled = dict.fromkeys(("revision", "detail", "settled_at", "settled_by"))
            return Booking.of(change, status="pending", **unsettled)
        return None


class _DueChange(ChangeRequest[Revision | Booking]):
    """Applies a change once, however many workers try. A refusal raises an alarm."""

    def __init__(self, change: Booking) -> None:
        super().__init__("schedule", change.author)
        self._change = change
        self.kept: list[str] = []

    def check(self, connection: sa.Connection) -> Booking | None:
        change = schedule.read_scheduled(connection, self._change.id)
        return None if change.status == "pending" else change

    def check_locked(self, connection: sa.Connection, locked: Head) -> Booking | None:
        """It also supersedes the earlier changes that are due."""
        change = self._change
        if settled := self.check(connection):
            return settled
        for other in schedule.list_due(connection, change.at):
            if (other.at, other.id) < (change.at, change.id):
                detail = f"Change {change.id} was due as well, and is later."
                schedule.settle(connection, other.id, "superseded", detail=detail)
        if not is_still_wanted(connection, change, locked.revision):
            detail = f"Revision {locked.revision} was active, and not {change.if_revision}."
            schedule.settle(connection, change.id, "superseded", detail=detail)
        return self.check(connection)

    def accept(self, connection: sa.Connection, locked: Head, solved: SolveResult) -> Revision:
        revision = self.activate(connection, locked, solved)
        detail = f"It kept the newer {', '.join(self.kept)}." if self.kept else None
        schedule.settle(
            connection, self._change.id, "applied", revision=revision.revision, detail=detail
        )
        return revision

    def refuse(
        self, connection: sa.Connection, locked: Head, solved: SolveResult, refusal: Refusal
    ) -> None:
        super().refuse(connection, locked, solved, refusal)
        self.give_up(connection, locked, refusal.detail)

    def give_up(self, connection: sa.Connection, locked: Head, why: str) -> None:
        """Nobody is waiting for the answer to a scheduled change, so an alarm announces it."""
        change, active = self._change.id, locked.revision
        schedule.settle(connection, change, "refused", detail=why)
        detail = f"Scheduled change {change} was refused, and revision {active} stays. {why}"
        alarms.raise_once(connection, locked, "schedule", str(change), detail)
