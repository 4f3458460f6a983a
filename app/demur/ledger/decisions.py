"""The log of decisions.

A decision is serialised once, before the head is locked, and so without its `id` and `at`. Those
two are put in front of the stored bytes, for the caller and for every later reader alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from demur.errors import CursorAhead, NotFound
from demur.ledger.database import Database
from demur.ledger.head import read_head
from demur.ledger.schema import decisions, head
from demur.ledger.times import now, stamp

# Locks the head, checks the revision and takes the ids, in one statement.
_TAKE_IDS = (
    head.update()
    .where(head.c.revision == sa.bindparam("decided_under"))
    .values(last_decision=head.c.last_decision + sa.bindparam("count"))
    .returning(head.c.last_decision)
)
_INSERT = decisions.insert()
_SELECT = sa.select(decisions.c.id, decisions.c.at, decisions.c.answer)


class Entry(NamedTuple):
    """A decision that has no id yet. `answer` and `features` are JSON objects."""

    decision: str
    audit: bool
    ref: str | None
    answer: bytes
    features: bytes


class Logged(NamedTuple):
    """Decisions that are committed, as JSON, and the id of the last."""

    documents: list[bytes]
    last_id: int


@dataclass(frozen=True)
class Page:
    """Decisions as JSON, and the cursor from which to go on."""

    documents: list[bytes]
    next: int
    ledger: str


def log_decisions(database: Database, revision: int, entries: Sequence[Entry]) -> Logged | None:
    """Commit all of `entries`, or none and return None if `revision` is no longer active."""
    with database.write() as connection:
        last = connection.scalar(_TAKE_IDS, {"decided_under": revision, "count": len(entries)})
        if last is None:
            return None
        at = now()
        numbered = list(enumerate(entries, start=last - len(entries) + 1))
        rows = [
            {"id": number, "at": at, "revision": revision, **entry._asdict()}
            for number, entry in numbered
        ]
        connection.execute(_INSERT, rows)
    when = stamp(at)
    return Logged([_document(number, when, entry.answer) for number, entry in numbered], last)


def read_decision(connection: sa.Connection, number: int) -> tuple[bytes, bytes]:
    """A decision and its features, both as JSON."""
    query = _SELECT.add_columns(decisions.c.features).where(decisions.c.id == number)
    row = connection.execute(query).one_or_none()
    if row is None:
        raise NotFound(f"There is no decision {number}.")
    return _document(row.id, stamp(row.at), row.answer), row.features


def page_forward(connection: sa.Connection, after: int | None, limit: int) -> Page:
    """Up to `limit` decisions with ids above `after`, rising. None starts at the log's end."""
    end = read_head(connection)
    if after is None or after == end.last_decision:
        return Page([], end.last_decision, end.ledger)
    if after > end.last_decision:
        raise CursorAhead(
            f"The cursor {after} is past the last decision, {end.last_decision}. The database "
            "may have been replaced or restored: go on from an earlier id, or from after=latest.",
            latest=end.last_decision,
            ledger=end.ledger,
        )
    last = min(after + limit, end.last_decision)  # Ids have no gaps.
    query = _SELECT.where(decisions.c.id.between(after + 1, last)).order_by(decisions.c.id)
    return Page(_documents(connection, query), last, end.ledger)


def page_back(connection: sa.Connection, before: int | None, limit: int) -> Page:
    """Up to `limit` decisions with ids below `before`, falling. None starts at the log's end."""
    end = read_head(connection)
    top = end.last_decision if before is None else min(before - 1, end.last_decision)
    last = max(top - limit + 1, 1)
    query = _SELECT.where(decisions.c.id.between(last, top)).order_by(decisions.c.id.desc())
    return Page(_documents(connection, query), last, end.ledger)


def _documents(connection: sa.Connection, query: sa.Executable) -> list[bytes]:
    return [_document(row.id, stamp(row.at), row.answer) for row in connection.execute(query)]


def _document(number: int, at: str, answer: bytes) -> bytes:
    return b'{"id":%d,"at":"%s",%s' % (number, at.encode(), answer[1:])
