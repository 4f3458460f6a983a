"""Compares new decisions with what the log says of their refs."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from demur.deciding.retests import Part, Retests
from demur.ledger.head import Head
from demur.ledger.log.decisions import Entry
from demur.ledger.log.reading import read_decisions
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
    logged = logged_refs(connection, counts) if counts else set()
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
    """From its tries since it was last reworked."""
    tries = read_decisions(connection, latest_named(connection, ref, _MOST_TRIES))
    numbers = tries.id[max(np.flatnonzero(tries.reworked), default=0) :].tolist()
    if not tries.reworked[-1]:  # The one that stands for the part may be further back.
        numbers.append(tries.retest_of[-1])
    tries = read_decisions(connection, numbers, "truth")
    found = tries.truth[tries.outcome.argmax()]
    if waiting := tries.id[tries.hold & ~tries.answered].tolist():
        return Part(waiting[-1], waits=True, found=found)
    was_seen = tries.hold[-1] or tries.outcome[-1]
    label = None if was_seen else tries.answers[tries.answer[-1]][0]
    return Part(int(tries.id[-1]), label=label, found=found)
