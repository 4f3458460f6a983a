"""The group commit: one transaction logs the decisions of several requests.

A request that repeats an idempotency key logs nothing, and gets its first answer again.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from demur.errors import DemurError, IdempotencyConflict
from demur.ledger.callers.receipts import IdempotencyKey, Receipt, add_receipts, find_receipts
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.ledger.log.decisions import Entry, add_decisions
from demur.ledger.log.outcomes import stop_waiting
from demur.service.predict.requests import DecisionRequest

Reply = list[bytes] | Exception
"""A request's decisions as JSON, or why it has none."""


class Draft(NamedTuple):
    """A request's decisions, or its error. A repeated request gets its first answer instead."""

    request: DecisionRequest
    rows: range  # Its place among the rows that were scored together.
    entries: list[Entry]
    explanations: list[dict[str, Any]] | None
    error: DemurError | None

    @property
    def idempotency_key(self) -> IdempotencyKey | None:
        return self.request.idempotency_key


Review = Callable[[sa.Connection, Collection[Draft]], tuple[list[Entry], Collection[int]]]
"""Sees the drafts that will be logged, in their transaction.

It gives their entries as they are to be stored, and the decisions that leave the review queue.
"""


@dataclass(frozen=True)
class GroupResult:
    """A reply for each request, the last id in the log (0 if unknown), and what was logged."""

    replies: list[Reply]
    last_id: int
    entries: Sequence[Entry] = ()


def commit_group(
    database: Database, revision: int, step: int, drafts: Sequence[Draft], review: Review
) -> GroupResult | None:
    """Log the drafts and their receipts, or nothing if the line has left that revision or step."""
    keys = {draft.idempotency_key.key for draft in drafts if draft.idempotency_key}
    with database.write() as connection:
        earlier: dict[bytes, Receipt] = {}
        if keys:
            lock_head(connection)
            earlier = find_receipts(connection, keys)
        firsts = _firsts(drafts, set(earlier))
        entries, closed = review(connection, firsts.values())
        logged = add_decisions(connection, revision, entries, step)
        if logged is None:
            return None
        stop_waiting(connection, closed)
        answers, receipts, end = {}, {}, 0
        for position, draft in firsts.items():
            start, end = end, end + len(draft.entries)
            documents = answers[position] = _explained(logged.documents[start:end], draft)
            if draft.idempotency_key:  # JSON as orjson writes it holds no line break.
                receipts[draft.idempotency_key.key] = Receipt(
                    draft.idempotency_key.request, b"\n".join(documents)
                )
        add_receipts(connection, receipts)
    receipts |= earlier
    replies = [
        answers[position] if position in answers else _repeat_or_error(draft, receipts)
        for position, draft in enumerate(drafts)
    ]
    return GroupResult(replies, logged.last_id, entries)


def _firsts(drafts: Sequence[Draft], taken: set[bytes]) -> dict[int, Draft]:
    """By position, the valid drafts that repeat neither an earlier request nor one another."""
    firsts = {}
    for position, draft in enumerate(drafts):
        if draft.error is None and not (
            draft.idempotency_key and draft.idempotency_key.key in taken
        ):
            firsts[position] = draft
            if draft.idempotency_key:
                taken.add(draft.idempotency_key.key)
    return firsts


def _explained(documents: list[bytes], draft: Draft) -> list[bytes]:
    if draft.explanations is None:
        return documents
    pairs = zip(documents, draft.explanations, strict=True)
    return [orjson.dumps(orjson.loads(document) | more) for document, more in pairs]


def _repeat_or_error(draft: Draft, receipts: dict[bytes, Receipt]) -> Reply:
    """A repeat gets its first answer, even if the model that is active now would refuse it."""
    if draft.idempotency_key is None or draft.idempotency_key.key not in receipts:
        assert draft.error is not None
        return draft.error
    try:
        return receipts[draft.idempotency_key.key].answer_to(draft.idempotency_key).splitlines()
    except IdempotencyConflict as conflict:
        return conflict
