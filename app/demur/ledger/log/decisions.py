"""Writes the log of decisions. reading.py reads it.

What a search needs is in typed columns. Lists and texts are packed by MessagePack, and scores as
64-bit floats. The names that would be the same in every row are stored once, as a layout.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from functools import cache, cached_property
from hashlib import blake2b
from itertools import chain
from typing import Any

import numpy as np
import sqlalchemy as sa
from msgspec.msgpack import decode as unpack
from msgspec.msgpack import encode as pack

from demur.arrays import Floats
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.ledger.log.pictures import StoredPicture, add_pictures
from demur.ledger.schema import decisions, head, layouts
from demur.ledger.times import from_milliseconds, milliseconds_now
from demur.shapes import stamp

Row = tuple[Any, ...]

STORED_FLOAT = np.dtype("<f8")

# The columns in which the rows of one commit differ, as `Entry.cells` gives them, with their types
# on PostgreSQL.
_OWN = {
    "decision": "text",
    "classes": "bytea",
    "reason": "text",
    "hold": "int[]::boolean",
    "audit": "int[]::boolean",
    "audit_probability": "float8",
    "retest": "int[]::boolean",
    "retest_of": "bigint",
    "reworked": "int[]::boolean",
    "ref": "text",
    "notes": "bytea",
    "scores": "bytea",
    "features": "bytea",
}
_INSERT = f"INSERT INTO decisions (id, at, revision, step, layout, {', '.join(_OWN)})"

# The statements that log decisions are the driver's own, since SQLAlchemy would take longer
# over each row than the database does. The first locks the head, checks the revision and takes the
# ids and the time. The time never falls here, whatever the replicas' clocks say, so that the log
# can be bisected by it. Where it has to, falls.py keeps the place.
_SQLITE_TAKE_IDS = """
    UPDATE head SET last_decision = last_decision + ?, last_at = max(last_at, ?),
                    writes = writes + 1
    WHERE revision = ? AND step = ? RETURNING last_decision, last_at, layout, writes
"""
# The driver lets go of the interpreter's lock for each statement, and a busy event loop is slow to
# give it back. So one statement inserts many rows. The driver keeps a statement of each size.
_SQLITE_FEW_ROWS, _SQLITE_MANY_ROWS = 64, 240
# Here they are one, so that the rows have reached the server before the head is locked.
_POSTGRESQL_LOG = f"""
    WITH taken AS (
        UPDATE head SET last_decision = last_decision + %(count)s::bigint,
                        last_at = greatest(last_at, %(now)s::bigint)
        WHERE revision = %(revision)s::bigint AND step = %(step)s::bigint
        RETURNING last_decision, last_at, layout, revision, step
    ), logged AS (
        {_INSERT}
        SELECT last_decision - %(count)s::bigint + place, last_at, revision, step,
               %(layout)s::bigint, {", ".join(_OWN)}
        FROM taken, unnest({", ".join(f"%({name})b::{kind}[]" for name, kind in _OWN.items())})
        WITH ORDINALITY AS entries ({", ".join(_OWN)}, place)
    )
    SELECT last_decision, last_at, layout FROM taken
"""
_INSERT_CONTEXTS = "INSERT INTO contexts (id, name, value, decision, hold, audit)"
_POSTGRESQL_CONTEXTS = f"""{_INSERT_CONTEXTS} SELECT * FROM
    unnest(%b::bigint[], %b::text[], %b::text[], %b::text[], %b::boolean[], %b::boolean[])
"""


@dataclass(frozen=True)
class Layout:
    """The names of the values that are packed in a model's decisions."""

    model: str
    classes: Sequence[str]
    features: Sequence[str]
    uncertainties: Sequence[str]

    @cached_property
    def id(self) -> int:
        """Every replica comes to the same one without asking."""
        return int.from_bytes(blake2b(pack(astuple(self)), digest_size=7).digest())

    def pack_features(self, sent: Mapping[str, Any] | list[Any]) -> bytes:
        """The values in the model's order, and then those that it ignores, if any, by name."""
        if isinstance(sent, list):
            return pack(sent)
        values = list(map(sent.__getitem__, self.features))
        if len(sent) > len(values):
            values.append({name: sent[name] for name in sent if name not in self._taken})
        return pack(values)

    def unpack_features(self, packed: bytes) -> dict[str, Any]:
        """By name. A table's empty cell may have come as NaN, which JSON does not have."""
        values = unpack(packed)
        ignored = values.pop() if len(values) > len(self.features) else {}
        named = chain(zip(self.features, values, strict=True), ignored.items())
        return {name: value if value == value else None for name, value in named}

    @cached_property
    def _taken(self) -> frozenset[str]:
        return frozenset(self.features)


def pack_scores(
    uncertainties: Iterable[Floats | None], probabilities: Floats, rule_inputs: Floats
) -> list[bytes]:
    """A row for each decision: its uncertainties, of which an absent one is NaN, and the rest.

    The rule's inputs end with its posterior. That is left out if it equals the probabilities.
    """
    absent, classes = np.full(len(probabilities), np.nan), probabilities.shape[1]
    shown = np.array([absent if column is None else column for column in uncertainties]).T
    columns, posterior = (
        [shown, rule_inputs[:, :-classes], probabilities],
        rule_inputs[:, -classes:],
    )
    if (posterior != probabilities).any():
        columns.append(posterior)
    table = np.concatenate(columns, axis=1, dtype=STORED_FLOAT)
    content, size = table.tobytes(), table.shape[1] * table.itemsize
    return [content[start : start + size] for start in range(0, len(content), size)]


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

    def cells(self, null: int | None) -> Row:
        """With `null` for a text that is absent.

        sqlite3 takes several times as long over None, a bool or bytes as over an int or bytearray.
        """
        shown, ref = self.document, self.ref
        notes = (shown["ref"] if shown["ref"] != ref else None), shown["context"], shown["warnings"]
        return (
            shown["decision"],
            bytearray(pack(shown["classes"])),
            shown["reason"] or null,
            int(shown["hold"]),
            int(shown["audit"]),
            shown["audit_probability"],
            int(self.retest),
            shown.get("retest_of", 0),
            int("reworked" in shown),
            null if ref is None else ref,
            bytearray(pack(notes)),
            bytearray(self.scores),
            bytearray(self.features),
        )


def add_decisions(
    connection: sa.Connection, revision: int, step: int, layout: Layout, entries: Sequence[Entry]
) -> int | None:
    """Lock the head, add all of `entries`, and give the last id in the log.

    If the head names another revision or step, this adds none, and gives None.
    """
    add = _add_on_sqlite if connection.dialect.name == "sqlite" else _add_on_postgresql
    taken = add(connection, revision, step, layout.id, entries)
    if taken is None:
        return None
    last, at, last_layout = taken[:3]
    if last_layout != layout.id:
        _store_layout(connection, layout)
    when, indexed, kept = stamp(from_milliseconds(at)), [], {}
    for number, entry in enumerate(entries, start=last - len(entries) + 1):
        shown = entry.document
        shown["id"], shown["at"] = number, when
        if shown["context"]:
            group = shown["decision"], shown["hold"], shown["audit"]
            indexed += [(number, *pair, *group) for pair in shown["context"].items()]
        if entry.picture:
            kept[number] = entry.picture
    if indexed:
        _add_contexts(connection, indexed)
    if kept:
        add_pictures(connection, kept)
    return last


def _add_contexts(connection: sa.Connection, rows: list[Row]) -> None:
    if connection.dialect.name != "sqlite":
        connection.exec_driver_sql(_POSTGRESQL_CONTEXTS, tuple(map(list, zip(*rows, strict=True))))
        return
    for _, some in _pieces(rows):
        values = ", ".join(["(?, ?, ?, ?, ?, ?)"] * len(some))
        connection.exec_driver_sql(f"{_INSERT_CONTEXTS} VALUES {values}", tuple(chain(*some)))


def _store_layout(connection: sa.Connection, layout: Layout) -> None:
    if not connection.scalar(sa.select(sa.exists().where(layouts.c.id == layout.id))):
        connection.execute(layouts.insert(), {"id": layout.id, **asdict(layout)})
    connection.execute(head.update().values(layout=layout.id))


def _add_on_sqlite(
    connection: sa.Connection, revision: int, step: int, layout: int, entries: Sequence[Entry]
) -> Sequence[int] | None:
    rows = [entry.cells(null=0) for entry in entries]
    wanted = len(rows), milliseconds_now(), revision, step
    taken = connection.exec_driver_sql(_SQLITE_TAKE_IDS, wanted).one_or_none()
    if taken is not None and rows:
        last, at, _, connection.info["writes"] = taken  # As `lock_head` notes the writes.
        for start, some in _pieces(rows):
            shared = last - len(rows) + 1 + start, at, revision, step, layout
            connection.exec_driver_sql(_sqlite_insert(len(some)), tuple(chain(shared, *some)))
    return taken


def _pieces(rows: list[Row]) -> Iterator[tuple[int, list[Row]]]:
    """The rows for each statement on SQLite, with the place of the first."""
    start = 0
    while left := len(rows) - start:
        size = _SQLITE_MANY_ROWS if left >= _SQLITE_MANY_ROWS else min(left, _SQLITE_FEW_ROWS)
        yield start, rows[start : start + size]
        start += size


@cache
def _sqlite_insert(rows: int) -> str:
    """Its parameters are the first id, the four that the rows share, and then each row's own."""
    own = ", ".join("nullif(?, 0)" if decisions.c[name].nullable else "?" for name in _OWN)
    values = (f"(?1 + {row}, ?2, ?3, ?4, ?5, {own})" for row in range(rows))
    return f"{_INSERT} VALUES {', '.join(values)}"


def _add_on_postgresql(
    connection: sa.Connection, revision: int, step: int, layout: int, entries: Sequence[Entry]
) -> Sequence[int] | None:
    rows = [entry.cells(null=None) for entry in entries]
    wanted = {"count": len(rows), "now": milliseconds_now(), "revision": revision, "step": step}
    columns = {name: [row[place] for row in rows] for place, name in enumerate(_OWN)}
    parameters = wanted | columns | {"layout": layout}
    return connection.exec_driver_sql(_POSTGRESQL_LOG, parameters).one_or_none()


def probe_logging(database: Database) -> None:
    """Insert a decision and delete it, to see that logging works. No real decision has the id 0."""
    blank = {each.name: each.type.python_type() for each in decisions.c if each.name != "at"}
    with database.write() as connection:
        lock_head(connection)
        connection.execute(decisions.insert(), blank | {"at": from_milliseconds(0)})
        connection.execute(decisions.delete().where(decisions.c.id == 0))
