"""Changes the policy: solves outside the lock, and commits under it."""

import logging
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa

from demur.errors import PolicyRefused, StaleRevision
from demur.ledger.database import Database
from demur.ledger.head import Head, lock_head
from demur.ledger.receipts import Claim, recall_id, remember_id
from demur.ledger.revisions import (
    Cause,
    Change,
    Revision,
    add_refusal,
    add_revision,
    read_revision,
)
from demur.model.model import Model
from demur.rules.policy import Policy
from demur.rules.results import Refusal, Solution
from demur.service.active import Active
from demur.service.documents import parse_policy
from demur.service.side_solver import SideSolver

logger = logging.getLogger("demur")


@dataclass(frozen=True)
class Verdict:
    """What the solver made of a policy on a model."""

    model: str
    policy: Policy
    answer: Solution | Refusal

    def solution(self) -> Solution:
        """The solution; a refusal is raised."""
        if isinstance(self.answer, Refusal):
            raise _refused(self.answer)
        return self.answer

    def record(
        self, connection: sa.Connection, locked: Head, cause: Cause, author: str | None
    ) -> Revision | Refusal:
        """Store a solution as the active revision, or keep a refusal."""
        answer = self.answer
        if isinstance(answer, Refusal):
            change = Change(author, cause, self.model, self.policy.model_dump(mode="json"))
            add_refusal(connection, locked, change, answer.model_dump(mode="json"))
            return answer
        if answer.rule is None:
            raise ValueError("A forecast has no rule, and cannot become a revision.")
        change = Change(author, cause, self.model, answer.policy.model_dump(mode="json"))
        result = answer.result.model_dump(mode="json")
        return add_revision(connection, locked, change, answer.rule.to_dict(), result)


class Policies:
    """Every method blocks for a solve, and may be called from any thread."""

    def __init__(self, database: Database, active: Active, solve_seconds: float) -> None:
        self._database = database
        self._active = active
        self._solve_seconds = solve_seconds
        self.solver = SideSolver()

    def solve(self, policy: Policy, *, certify: bool = True, on: Model | None = None) -> Verdict:
        """Solve on the active model, or `on` another, and store nothing."""
        model = on or self._active.refresh().model
        answer = self.solver.solve(model, policy, certify=certify, time_limit=self._solve_seconds)
        return Verdict(model.id, policy, answer)

    @contextmanager
    def solved(self, policy: Policy) -> Iterator[tuple[sa.Connection, Head, Verdict]]:
        """A transaction that holds the head, and a verdict on the model that is active in it.

        A verdict depends on the model and not on the rule before it, so only a change of model
        during the solve calls for another.
        """
        while True:
            verdict = self.solve(policy)
            with self._database.write() as connection:
                locked = lock_head(connection)
                if read_revision(connection, locked.revision).model == verdict.model:
                    yield connection, locked, verdict
                    return

    def put(
        self,
        policy: Policy,
        author: str | None,
        expected: Container[int] | None = None,
        cause: Cause = "put",
        claim: Claim | None = None,
    ) -> Revision:
        """Make `policy` the active one, provided that the revision it replaces is `expected`."""
        # Read before the receipt, so that a repeat cannot be stale on account of its own first try.
        active = self._active.refresh().revision
        with self._database.read() as connection:
            if first := recall_id(connection, claim):
                return read_revision(connection, first)
        expect_revision(expected, active)
        with self.solved(policy) as (connection, locked, verdict):
            if first := recall_id(connection, claim):
                return read_revision(connection, first)
            expect_revision(expected, locked.revision)
            stored = verdict.record(connection, locked, cause, author)
            if isinstance(stored, Revision):
                remember_id(connection, claim, stored.revision)
        log_change(stored, author)
        if isinstance(stored, Refusal):  # Raised out here, so that the refusal stays committed.
            raise _refused(stored)
        return stored

    def restore(
        self,
        number: int,
        author: str | None,
        expected: Container[int] | None = None,
        claim: Claim | None = None,
    ) -> Revision:
        """An earlier revision's policy, solved on the active model, as a new revision."""
        with self._database.read() as connection:
            earlier = read_revision(connection, number)
        return self.put(parse_policy(earlier.policy), author, expected, "restore", claim)


def log_change(stored: Revision | Refusal, author: str | None) -> None:
    """Say in the process's log what `Verdict.record` stored, once that is committed."""
    if isinstance(stored, Refusal):
        logger.info("policy refused", extra={"author": author, "code": stored.code})
    else:
        facts = {"revision": stored.revision, "cause": stored.cause, "model": stored.model}
        logger.info("revision stored", extra={"author": author, **facts})


def expect_revision(expected: Container[int] | None, active: int) -> None:
    if expected is not None and active not in expected:
        raise StaleRevision(
            f"Revision {active} is active, and not the one that If-Match names. "
            "GET /constraints to see what has changed.",
            revision=active,
        )


def _refused(refusal: Refusal) -> PolicyRefused:
    return PolicyRefused(**refusal.model_dump(mode="json"))
