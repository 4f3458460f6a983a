"""Commits the decisions of several requests at once, and gives repeats their first answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from demur.errors import DemurError, IdempotencyConflict
from demur.ledger.database import Database
from demur.ledger.decisions import Entry, add_decisions
from demur.ledger.head import lock_head
from demur.ledger.receipts import Claim, Receipt, add_receipts, find_receipts

Reply = list[bytes] | Exception
"""An order's decisions as JSON, or why it has none."""


class Draft(NamedTuple):
    """An order's decisions, or its fault: what it gets unless it turns out to be a repeat."""

    entries: list[Entry]
    explanations: list[dict[str, Any]] | None
    fault: DemurError | None
    claim: Claim | None


@dataclass(frozen=True)
class Round:
    """A reply for each order, the last id in the log (0 if unknown), and what was logged."""

    replies: list[Reply]
    last_id: int
    entries: Sequence[Entry] = ()


def commit_round(database: Database, revision: int, drafts: Sequence[Draft]) -> Round | None:
    """Log the drafts and their receipts, or nothing if `revision` is no longer active."""
    keys = {draft.claim.key for draft in drafts if draft.claim}
    with database.write() as connection:
        earlier: dict[bytes, Receipt] = {}
        if keys:
            lock_head(connection)
            earlier = find_receipts(connection, keys)
        firsts = _firsts(drafts, set(earlier))
        entries = [entry for draft in firsts.values() for entry in draft.entries]
        logged = add_decisions(connection, revision, entries)
        if logged is None:
            return None
        answers, receipts, end = {}, {}, 0
        for position, draft in firsts.items():
            start, end = end, end + len(draft.entries)
            documents = answers[position] = _explained(logged.documents[start:end], draft)
            if draft.claim:  # JSON as orjson writes it holds no line break.
                receipts[draft.claim.key] = Receipt(draft.claim.request, b"\n".join(documents))
        add_receipts(connection, receipts)
    receipts |= earlier
    replies = [
        answers[position] if position in answers else _repeat_or_fault(draft, receipts)
        for position, draft in enumerate(drafts)
    ]
    return Round(replies, logged.last_id, entries)


def _firsts(drafts: Sequence[Draft], taken: set[bytes]) -> dict[int, Draft]:
    """By position, the sound drafts that repeat neither an earlier request nor one another."""
    firsts = {}
    for position, draft in enumerate(drafts):
        if draft.fault is None and not (draft.claim and draft.claim.key in taken):
            firsts[position] = draft
            if draft.claim:
                taken.add(draft.claim.key)
    return firsts


def _explained(documents: list[bytes], draft: Draft) -> list[bytes]:
    if draft.explanations is None:
        return documents
    pairs = zip(documents, draft.explanations, strict=True)
    return [orjson.dumps(orjson.loads(document) | more) for document, more in pairs]


def _repeat_or_fault(draft: Draft, receipts: dict[bytes, Receipt]) -> Reply:
    """A receipt comes before a fault: the request suited the model that first answered it."""
    if draft.claim is None or draft.claim.key not in receipts:
        assert draft.fault is not None
        return draft.fault
    try:
        return receipts[draft.claim.key].answer_to(draft.claim).splitlines()
    except IdempotencyConflict as conflict:
        return conflict
