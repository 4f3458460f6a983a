"""Writes the log of decisions, and reads one back.

A decision is serialised once, before the head is locked, and so without its `id` and `at`. Those
two are put in front of the stored bytes, for the caller and for every later reader alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import Any

import orjson
import sqlalchemy as sa

from demur.errors import NotFound
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head, read_head
from demur.ledger.log.contexts import add_contexts
from demur.ledger.log.kinds import HELD_LABEL, retest_of
from demur.ledger.log.pictures import StoredPicture, add_pictures
from demur.ledger.schema import decisions
from demur.ledger.times import from_milliseconds, milliseconds_now, now, stamp

# The two statements that log decisions are the driver's own, since SQLAlchemy would take longer
# over each row than the database does. The first locks the head, checks the revision and takes the
# ids and the time. The time never falls here, whatever the replicas' clocks say, so that the log
# can be bisected by it. Where it has to, falls.py keeps the place.
_COLUMNS = "id, at, revision, decision, audit, ref, answer, features, scores"
_SQLITE_TAKE_IDS = """
    UPDATE head SET last_decision = last_decision + ?, last_at = max(last_at, ?),
                    writes = writes + 1
    WHERE revision = ? AND step = ? RETURNING last_decision, last_at, writes
"""
# The driver lets go of the interpreter's lock for each statement, and a busy event loop is slow to
# give it back. So one statement inserts many rows.
_SQLITE_ROWS_AT_ONCE = 64
# Here they are one, so that the rows have reached the server before the head is locked.
_POSTGRESQL_LOG = f"""
    WITH taken AS (
        UPDATE head SET last_decision = last_decision + %(count)s::bigint,
                        last_at = greatest(last_at, %(now)s::bigint)
        WHERE revision = %(revision)s::bigint AND step = %(step)s::bigint
        RETURNING last_decision, last_at, revision
    ), logged AS (
        INSERT INTO decisions ({_COLUMNS})
        SELECT last_decision - %(count)s::bigint + place,
               timestamptz 'epoch' + last_at * interval '1 millisecond',
               revision, decision, audit, ref, answer, features, scores
        FROM taken, unnest(
            %(decision)s::text[], %(audit)s::boolean[], %(ref)s::text[],
            %(answer)b::bytea[], %(features)b::bytea[], %(scores)b::bytea[]
        ) WITH ORDINALITY AS entries (decision, audit, ref, answer, features, scores, place)
    )
    SELECT last_decision, last_at FROM taken
"""


@dataclass(slots=True)
class Entry:
    """A decision on its way into the log. Holds may change it until it is added.

    document  the decision as it will be answered. `add_decisions` gives it its `id` and `at`
    retest    whether it is held as a retest
    """

    document: dict[str, Any]
    features: bytes
    scores: bytes
    picture: StoredPicture | None = None
    retest: bool = False

    @property
    def ref(self) -> str | None:
        """A scanner's suffix makes no other part."""
        sent: str | None = self.document["ref"]
        return sent and sent.strip()

    @property
    def audit(self) -> bool:
        return bool(self.document["audit"])

    @property
    def decision(self) -> str:
        each = self.document
        kind = HELD_LABEL if each["label"] is not None and each["reason"] else each["decision"]
        return retest_of(kind) if self.retest else kind

    @property
    def answer(self) -> bytes:
        return orjson.dumps({k: v for k, v in self.document.items() if k not in ("id", "at")})


_FIELDS = "decision", "audit", "ref", "answer", "features", "scores"
_cells = attrgetter(*_FIELDS)


def add_decisions(
    connection: sa.Connection, revision: int, entries: Sequence[Entry], step: int = 0
) -> int | None:
    """Lock the head, add all of `entries`, and give the last id in the log.

    If the head names another revision or step, this adds none, and gives None.
    """
    add = _add_on_sqlite if connection.dialect.name == "sqlite" else _add_on_postgresql
    taken = add(connection, revision, entries, step)
    if taken is None:
        return None
    last, when = taken[0], stamp(from_milliseconds(taken[1]))
    numbered = list(enumerate(entries, start=last - len(entries) + 1))
    for number, entry in numbered:
        entry.document["id"], entry.document["at"] = number, when
    if indexed := [
        (number, name, value, entry.decision, entry.audit)
        for number, entry in numbered
        for name, value in (entry.document["context"] or {}).items()
    ]:
        add_contexts(connection, indexed)
    if kept := {number: entry.picture for number, entry in numbered if entry.picture}:
        add_pictures(connection, kept)
    return last


def _add_on_sqlite(
    connection: sa.Connection, revision: int, entries: Sequence[Entry], step: int
) -> Sequence[int] | None:
    wanted = len(entries), milliseconds_now(), revision, step
    taken = connection.exec_driver_sql(_SQLITE_TAKE_IDS, wanted).one_or_none()
    if taken is not None and entries:
        connection.info["writes"] = taken[2]  # As `lock_head` does.
        at = f"{from_milliseconds(taken[1]):%Y-%m-%d %H:%M:%S.%f}"  # As SQLAlchemy stores a time.
        for start in range(0, len(entries), _SQLITE_ROWS_AT_ONCE):
            some = entries[start : start + _SQLITE_ROWS_AT_ONCE]
            shared = taken[0] - len(entries) + 1 + start, at, revision
            connection.exec_driver_sql(
                _sqlite_insert(len(some)), (*shared, *chain(*map(_cells, some)))
            )
    return taken


@cache
def _sqlite_insert(rows: int) -> str:
    """Its parameters are the first id, the time, the revision, and then each entry's fields."""
    fields = ", ?" * len(_FIELDS)
    values = ", ".join(f"(?1 + {row}, ?2, ?3{fields})" for row in range(rows))
    return f"INSERT INTO decisions ({_COLUMNS}) VALUES {values}"


def _add_on_postgresql(
    connection: sa.Connection, revision: int, entries: Sequence[Entry], step: int
) -> Sequence[int] | None:
    columns = {name: [getattr(entry, name) for entry in entries] for name in _FIELDS}
    wanted = {"count": len(entries), "now": milliseconds_now(), "revision": revision, "step": step}
    return connection.exec_driver_sql(_POSTGRESQL_LOG, wanted | columns).one_or_none()


def probe_logging(database: Database) -> None:
    """Insert a decision and delete it, to see that logging works. No real decision has the id 0."""
    entry = {"decision": "label", "audit": False, "answer": b"{}", "features": b"{}"}
    with database.write() as connection:
        revision = lock_head(connection).revision
        row = {"id": 0, "at": now(), "revision": revision, **entry}
        connection.execute(decisions.insert(), row)
        connection.execute(decisions.delete().where(decisions.c.id == 0))


def read_decision(connection: sa.Connection, number: int) -> tuple[bytes, bytes]:
    """A decision and its features, both as JSON."""
    row = connection.execute(decisions.select().where(decisions.c.id == number)).one_or_none()
    if row is not None:
        return document(row.id, stamp(row.at), row.answer), row.features
    raise absent_decision(connection, number)


def absent_decision(connection: sa.Connection, number: int) -> NotFound:
    """Says why a decision is not in the log."""
    end = read_head(connection)
    if number in end.gaps:
        return NotFound(
            f"There is no decision {number}. The database was restored from a copy, and any "
            "decision with that id was lost. Send the part again."
        )
    if 0 < number <= end.last_pruned:
        return NotFound(f"Decision {number} has been pruned, as have all up to {end.last_pruned}.")
    return NotFound(f"There is no decision {number}.")


def document(number: int, at: str, answer: bytes) -> bytes:
    return b'{"id":%d,"at":"%s",%s' % (number, at.encode(), answer[1:])
