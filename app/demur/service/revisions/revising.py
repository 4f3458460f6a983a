"""The one way to a new revision: solve with no lock held, then check and commit under the lock."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Generic, TypeVar

import sqlalchemy as sa

from demur.errors import StaleRevision
from demur.ledger.callers.receipts import IdempotencyKey, recall_id, remember_id
from demur.ledger.control.bundles import add_bundle
from demur.ledger.control.revisions import (
    Cause,
    Change,
    Revision,
    add_refusal,
    add_revision,
    alike_revisions,
    read_active,
    read_revision,
)
from demur.ledger.control.shadows import end_shadow, find_shadow
from demur.ledger.engine.database import Database
from demur.ledger.head import Head, lock_head, read_head
from demur.model.model import Model
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.results.dropping import with_dropped
from demur.rules.results.results import Refusal, Solution, raise_if_refused
from demur.service.accounts import with_debts
from demur.service.steps import update_step

T = TypeVar("T")

logger = logging.getLogger("demur")


@dataclass(frozen=True)
class SolveResult:
    """The solver's `output` for a policy on a model.

    `is_stated` says whether anybody asked for that policy. It is None for the active one.
    """

    model: Model
    policy: Policy
    output: Solution | Refusal
    is_stated: bool | None = True


Solve = Callable[[Revision], SolveResult]
"""Solves what is to replace the active revision, which it is given."""


@dataclass(frozen=True)
class Preconditions:
    """Who asks for a revision. `expected` are the revisions that it may replace, if not any."""

    author: str | None = None
    expected: Collection[int] | None = None
    idempotency_key: IdempotencyKey | None = None


class ChangeRequest(ABC, Generic[T]):
    """The steps that differ between kinds of change. T is what the caller is answered."""

    def __init__(self, cause: Cause, author: str | None) -> None:
        self.cause, self.author = cause, author

    @abstractmethod
    def check(self, connection: sa.Connection) -> T | None:
        """The answer, if there is nothing left to do. Raises if the request is stale."""

    def check_locked(self, connection: sa.Connection, locked: Head) -> T | None:
        """The same after the solve, with the head locked."""
        return self.check(connection)

    @abstractmethod
    def accept(self, connection: sa.Connection, locked: Head, solved: SolveResult) -> T:
        """Store what the request asked for."""

    def refuse(
        self, connection: sa.Connection, locked: Head, solved: SolveResult, refusal: Refusal
    ) -> None:
        policy = solved.policy.model_dump(mode="json")
        change = Change(self.author, self.cause, solved.model.id, policy)
        add_refusal(connection, locked, change, refusal.model_dump(mode="json"))

    def activate(self, connection: sa.Connection, locked: Head, solved: SolveResult) -> Revision:
        """Store a solution as the active revision. If its model was the shadow, that ends."""
        solution = with_debts(connection, raise_if_refused(solved.output))
        before = read_revision(connection, locked.revision) if locked.revision else None
        if before:
            solution = with_dropped(solution, parse_policy(before.policy))
        add_bundle(connection, solved.model)
        policy, result = (
            each.model_dump(mode="json") for each in (solution.policy, solution.result)
        )
        change = Change(self.author, self.cause, solved.model.id, policy)
        rule = solution.rule.to_dict()
        revision = add_revision(connection, locked, change, rule, result, solved.is_stated)
        shadow = find_shadow(connection)
        is_switch = self.cause == "deploy" or (before and before.model != revision.model)
        if is_switch and shadow and shadow.model == revision.model:
            end_shadow(connection, shadow, "promoted", self.author, revision.revision)
        update_step(connection)
        return revision


class RevisionRequest(ChangeRequest[Revision]):
    """A revision that is to be active at once, with `If-Match` and an idempotency key."""

    def __init__(self, cause: Cause, preconditions: Preconditions) -> None:
        super().__init__(cause, preconditions.author)
        self._expected, self.key = preconditions.expected, preconditions.idempotency_key

    def check(self, connection: sa.Connection) -> Revision | None:
        # Read before the receipt, so that a repeat cannot be stale on account of its own first try.
        active = read_head(connection).revision
        if first := recall_id(connection, self.key):
            return read_revision(connection, first)
        if self._expected is not None and not is_current(connection, active, self._expected):
            raise StaleRevision(
                f"Revision {active} is active, and not the one that If-Match names. "
                "GET /constraints to see what has changed.",
                revision=active,
            )
        return None

    def accept(self, connection: sa.Connection, locked: Head, solved: SolveResult) -> Revision:
        revision = self.activate(connection, locked, solved)
        remember_id(connection, self.key, revision.revision)
        return revision


def is_current(connection: sa.Connection, active: int, numbers: Collection[int]) -> bool:
    """Whether one of these revisions is active, or only learning has replaced it."""
    alike = alike_revisions(connection, active)
    return any(number in alike for number in numbers)


def revise(
    database: Database, request: ChangeRequest[T], solve: Solve, *, keeps_policy: bool = False
) -> T:
    """Carry out the request. A refusal is stored, and then raised.

    The lock is optimistic. A solve does not depend on the rule before it, so it is repeated only
    if the model changed meanwhile, or the policy did and the request `keeps_policy`.
    """
    while True:
        with database.read() as connection:
            if answer := request.check(connection):
                return answer
            active = read_active(connection)
        if answer := commit(database, request, solve(active), active, keeps_policy=keeps_policy):
            return answer


def commit(
    database: Database,
    request: ChangeRequest[T],
    solved: SolveResult,
    basis: Revision | None = None,
    *,
    keeps_policy: bool = False,
) -> T | None:
    """The locked half of `revise`. None if `basis`, the revision solved on, is out of date."""
    with database.write() as connection:
        locked = lock_head(connection)
        if basis is not None:
            latest = read_revision(connection, locked.revision)
            if latest.model != basis.model or (keeps_policy and latest.policy != basis.policy):
                return None
        if answer := request.check_locked(connection, locked):
            return answer
        if isinstance(solved.output, Refusal):
            request.refuse(connection, locked, solved, solved.output)
        else:
            answer = request.accept(connection, locked, solved)
    if isinstance(solved.output, Refusal):
        logger.info("policy refused", extra={"author": request.author, "code": solved.output.code})
        raise_if_refused(solved.output)
    if isinstance(answer, Revision):
        facts = {"revision": answer.revision, "cause": answer.cause, "model": answer.model}
        logger.info("revision stored", extra={"author": request.author, **facts})
    return answer
