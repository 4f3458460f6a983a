"""Compares new decisions with what the log says of their refs."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import orjson
import sqlalchemy as sa

from demur.deciding.retests import Part, Retests
from demur.ledger.head import Head
from demur.ledger.log.audits import read_rows
from demur.ledger.log.decisions import Entry
from demur.ledger.log.outcomes import latest_outcomes
from demur.ledger.log.retests import latest_named, logged_refs
from demur.model.model import Model

_MOST_TRIES = 32


def check_retests(
    connection: sa.Connection,
    locked: Head,
    model: Model,
    entries: list[Entry],
    refs: Sequence[str | None],
) -> list[int]:
    """Change the entries whose refs have come before. They take the ids that follow the head's.

    Gives the decisions that must stay out of the queue, where their part has another place.
    """
    counts = Counter(filter(None, refs))
    logged = logged_refs(connection, counts)
    if not logged and len(counts) == counts.total():
        return []
    retests = Retests(model.classes, {ref: _read_part(connection, ref) for ref in logged})
    closed = []
    for place, ref in enumerate(refs):
        if ref and (ref in logged or counts[ref] > 1):
            entry, number = entries[place], locked.last_decision + 1 + place
            decision, earlier = entry.document, retests.parts.get(ref)
            if retests.check(ref, number, decision):
                decision |= {"audit": False, "audit_probability": 0.0}
                entry.retest = True
            if earlier:
                decision["retest_of"] = earlier.decision
                if earlier.waits:
                    closed.append(earlier.decision if decision.get("reworked") else number)
    return closed


def _read_part(connection: sa.Connection, ref: str) -> Part:
    tries: dict[int, tuple[Any, dict[str, Any]]] = {}
    for row in latest_named(connection, ref, _MOST_TRIES):
        tries[row.id] = row, orjson.loads(row.answer)
        if tries[row.id][1].get("reworked"):
            break
    number, (_, latest) = next(iter(tries.items()))
    if "retest_of" in latest and not latest.get("reworked"):  # It may be further back.
        for row in read_rows(connection, [latest["retest_of"]], "answered", "answer"):
            tries[row.id] = row, orjson.loads(row.answer)
    outcomes = latest_outcomes(connection, tries)
    found = max(outcomes.values(), key=lambda each: each.id).truth if outcomes else None
    for row, decision in tries.values():
        if decision["hold"] and not row.answered:
            return Part(row.id, waits=True, found=found)
    is_unseen = not latest["hold"] and number not in outcomes
    return Part(number, label=latest["label"] if is_unseen else None, found=found)
