"""The group commit: one transaction logs the decisions of several requests.

A request that repeats an idempotency key logs nothing, and gets its first answer again.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial
from operator import or_
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from demur.errors import DemurError, IdempotencyConflict
from demur.ledger.callers.receipts import IdempotencyKey, Receipt, add_receipts, find_receipts
from demur.ledger.engine.database import Database
from demur.ledger.head import Head, lock_head
from demur.ledger.log.decisions import Entry, Layout, add_decisions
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

    def answer(self) -> list[bytes]:
        """Its decisions as JSON, once they have their ids."""
        documents = [entry.document for entry in self.entries]
        if self.explanations is not None:
            documents = list(map(or_, documents, self.explanations))
        # What orjson gives holds on to 8 KiB. A copy lets it use the same room for the next.
        return [memoryview(orjson.dumps(document)).tobytes() for document in documents]


Review = Callable[[sa.Connection, Callable[[], Head], Collection[Draft]], Collection[int]]
"""Sees the drafts that will be logged, in their transaction, with a function that locks the head.

It may change their entries, and gives the decisions that leave the review queue.
"""


@dataclass(frozen=True)
class GroupResult:
    """A reply for each request, the last id in the log (0 if unknown), and what was logged."""

    replies: list[Reply]
    last_id: int
    entries: Sequence[Entry] = ()


def commit_group(
    database: Database,
    revision: int,
    step: int,
    layout: Layout,
    drafts: Sequence[Draft],
    review: Review,
) -> GroupResult | None:
    """Log the drafts and their receipts, or nothing if the line has left that revision or step."""
    keys = {draft.idempotency_key.key for draft in drafts if draft.idempotency_key}
    with database.write() as connection:
        lock = cache(partial(lock_head, connection))
        receipts: dict[bytes, Receipt] = {}
        if keys:
            lock()
            receipts = find_receipts(connection, keys)
        firsts = _firsts(drafts, set(receipts))
        closed = review(connection, lock, firsts)
        entries = [entry for draft in firsts for entry in draft.entries]
        last_id = add_decisions(connection, revision, step, layout, entries)
        if last_id is None:
            return None
        stop_waiting(connection, closed)
        new = {  # Compact JSON holds no line break.
            key.key: Receipt(key.request, b"\n".join(draft.answer()))
            for draft in firsts
            if (key := draft.idempotency_key)
        }
        add_receipts(connection, new)
    receipts |= new
    replies = [_reply(draft, receipts) for draft in drafts]
    return GroupResult(replies, last_id, entries)


def _firsts(drafts: Sequence[Draft], taken: set[bytes]) -> list[Draft]:
    """The valid drafts that repeat neither an earlier request nor one another."""
    firsts = []
    for draft in drafts:
        key = draft.idempotency_key
        if draft.error is None and not (key and key.key in taken):
            firsts.append(draft)
            if key:
                taken.add(key.key)
    return firsts


def _reply(draft: Draft, receipts: dict[bytes, Receipt]) -> Reply:
    """A repeat gets its first answer, even if the model that is active now would refuse it."""
    key = draft.idempotency_key
    if key is None or key.key not in receipts:
        return draft.error or draft.answer()
    try:
        return receipts[key.key].answer_to(key).splitlines()
    except IdempotencyConflict as conflict:
        return conflict
