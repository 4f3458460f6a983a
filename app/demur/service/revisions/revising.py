"""The way from one revision to the next: solve outside the head's lock, and commit under it."""

import logging
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa

from demur.errors import StaleRevision
from demur.ledger.database import Database
from demur.ledger.head import Head, lock_head, read_head
from demur.ledger.receipts import IdempotencyKey, recall_id, remember_id
from demur.ledger.revisions import Cause, Revision, read_active, read_revision
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.rules.results.results import Refusal
from demur.service.revisions.solve_result import SolveResult

Solve = Callable[[Revision], SolveResult]
"""Gives the verdict on what is to replace an active revision."""

logger = logging.getLogger("demur")


@dataclass(frozen=True)
class Preconditions:
    """Who asks for a revision. `expected` are the revisions that it may replace, if not any."""

    author: str | None = None
    expected: Container[int] | None = None
    idempotency_key: IdempotencyKey | None = None

    def check(self, connection: sa.Connection) -> Revision | None:
        """The revision that this request has made already. Otherwise it must not be stale."""
        # Read before the receipt, so that a repeat cannot be stale on account of its own first try.
        active = read_head(connection).revision
        if first := recall_id(connection, self.idempotency_key):
            return read_revision(connection, first)
        if self.expected is not None and active not in self.expected:
            raise StaleRevision(
                f"Revision {active} is active, and not the one that If-Match names. "
                "GET /constraints to see what has changed.",
                revision=active,
            )
        return None


def dry_run_solve(database: Database, solve: Solve) -> SolveResult:
    """The verdict on what would replace the active revision. Nothing is locked or stored."""
    with database.read() as connection:
        active = read_active(connection)
    return solve(active)


@contextmanager
def solved(
    database: Database, solve: Solve, *, keeps_policy: bool = False
) -> Iterator[tuple[sa.Connection, Head, SolveResult]]:
    """A transaction that holds the head, and a verdict that is still good in it.

    A verdict does not depend on the rule before it. It is reached again only if the model changed
    during the solve, or the policy did where it `keeps_policy`.
    """
    while True:
        with database.read() as connection:
            active = read_active(connection)
        solve_result = solve(active)
        with database.write() as connection:
            locked = lock_head(connection)
            latest = read_revision(connection, locked.revision)
            if latest.model == active.model and not (
                keeps_policy and latest.policy != active.policy
            ):
                yield connection, locked, solve_result
                return


def revise(
    database: Database,
    solve: Solve,
    cause: Cause,
    preconditions: Preconditions,
    *,
    keeps_policy: bool = False,
    guard: Callable[[sa.Connection], None] | None = None,
) -> Revision:
    """The next revision. A refusal is stored and raised; what `guard` raises stores nothing."""
    with database.read() as connection:
        if first := preconditions.check(connection):
            return first
    with solved(database, solve, keeps_policy=keeps_policy) as (connection, locked, solve_result):
        if first := preconditions.check(connection):
            return first
        if guard:
            guard(connection)
        stored = solve_result.record(connection, locked, cause, preconditions.author)
        if isinstance(stored, Revision):
            remember_id(connection, preconditions.idempotency_key, stored.revision)
    log_change(stored, preconditions.author)
    solve_result.solution()  # Raises a refusal, now that it is committed.
    assert isinstance(stored, Revision)
    return stored


def policy_for_new_model(given: Policy | None, active: Revision, note: str | None) -> Policy:
    """The active policy, unless one is given. Its note says why the limits came, not the model."""
    document = given.model_dump(mode="json") if given else active.policy | {"note": None}
    return parse_policy(document if note is None else document | {"note": note})


def log_change(stored: Revision | Refusal, author: str | None) -> None:
    """Say in the process's log what `Verdict.record` stored, once that is committed."""
    if isinstance(stored, Refusal):
        logger.info("policy refused", extra={"author": author, "code": stored.code})
    else:
        facts = {"revision": stored.revision, "cause": stored.cause, "model": stored.model}
        logger.info("revision stored", extra={"author": author, **facts})
