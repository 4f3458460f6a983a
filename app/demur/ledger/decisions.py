"""Writes the log of decisions, and reads one back.

A decision is serialised once, before the head is locked, and so without its `id` and `at`. Those
two are put in front of the stored bytes, for the caller and for every later reader alike.
"""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from demur.errors import NotFound
from demur.ledger.database import Database
from demur.ledger.head import lock_head, read_head
from demur.ledger.schema import decisions, head
from demur.ledger.times import from_milliseconds, milliseconds_now, now, stamp

_NOW = sa.bindparam("now", type_=sa.BigInteger)
# Locks the head, checks the revision and takes the ids and the time, in one statement. The time
# never falls, whatever the replicas' clocks say, so that the log can be bisected by it.
_TAKE_IDS = (
    head.update()
    .where(head.c.revision == sa.bindparam("decided_under"))
    .values(
        last_decision=head.c.last_decision + sa.bindparam("count"),
        last_at=sa.case((head.c.last_at > _NOW, head.c.last_at), else_=_NOW),
    )
    .returning(head.c.last_decision, head.c.last_at)
)
_INSERT = decisions.insert()


class Entry(NamedTuple):
    """A decision that has no id yet. `answer` and `features` are JSON objects."""

    decision: str
    audit: bool
    ref: str | None
    answer: bytes
    features: bytes


class Logged(NamedTuple):
    """Decisions as JSON, and the id of the last."""

    documents: list[bytes]
    last_id: int


def log_decisions(database: Database, revision: int, entries: Sequence[Entry]) -> Logged | None:
    """`add_decisions`, in a commit of its own."""
    with database.write() as connection:
        return add_decisions(connection, revision, entries)


def add_decisions(
    connection: sa.Connection, revision: int, entries: Sequence[Entry]
) -> Logged | None:
    """Lock the head and add all of `entries`, or none if `revision` is no longer active."""
    wanted = {"decided_under": revision, "count": len(entries), "now": milliseconds_now()}
    taken = connection.execute(_TAKE_IDS, wanted).one_or_none()
    if taken is None:
        return None
    last, at = taken[0], from_milliseconds(taken[1])
    numbered = list(enumerate(entries, start=last - len(entries) + 1))
    if numbered:
        rows = [
            {"id": number, "at": at, "revision": revision, **entry._asdict()}
            for number, entry in numbered
        ]
        connection.execute(_INSERT, rows)
    when = stamp(at)
    return Logged([document(number, when, entry.answer) for number, entry in numbered], last)


def rehearse_logging(database: Database) -> None:
    """Do all that logging a decision takes, and leave no trace. No real decision has the id 0."""
    entry = Entry("label", False, None, b"{}", b"{}")
    with database.write() as connection:
        revision = lock_head(connection).revision
        connection.execute(_INSERT, {"id": 0, "at": now(), "revision": revision, **entry._asdict()})
        connection.execute(decisions.delete().where(decisions.c.id == 0))


def read_decision(connection: sa.Connection, number: int) -> tuple[bytes, bytes]:
    """A decision and its features, both as JSON."""
    row = connection.execute(decisions.select().where(decisions.c.id == number)).one_or_none()
    if row is not None:
        return document(row.id, stamp(row.at), row.answer), row.features
    pruned = read_head(connection).last_pruned
    if 0 < number <= pruned:
        raise NotFound(f"Decision {number} has been pruned, as have all up to {pruned}.")
    raise NotFound(f"There is no decision {number}.")


def document(number: int, at: str, answer: bytes) -> bytes:
    return b'{"id":%d,"at":"%s",%s' % (number, at.encode(), answer[1:])
