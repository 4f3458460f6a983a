"""Finds the decisions that share a ref, at a cost that does not grow with their number."""

from collections.abc import Collection

import orjson
import sqlalchemy as sa

from demur.ledger.head import read_head
from demur.ledger.log.outcomes import in_chunks
from demur.ledger.log.reading import read_decisions
from demur.ledger.schema import decisions
from demur.tables.exports.refs import name_parts

# These run in each commit that has a ref, so they are the driver's own: see decisions.py.
_IS_LOGGED = "WHERE EXISTS (SELECT 1 FROM decisions WHERE decisions.ref = value)"
_SQLITE_LOGGED = f"SELECT value FROM json_each(?) {_IS_LOGGED}"
_POSTGRESQL_LOGGED = """
    SELECT value FROM unnest(%s::text[]) AS value,
    LATERAL (SELECT 1 FROM decisions WHERE ref = value ORDER BY ref, id LIMIT 1) AS found
"""

_REF = sa.bindparam("ref", type_=sa.Text)
_LATEST = (
    sa.select(decisions.c.id)
    .where(decisions.c.ref.in_([_REF, _REF]))  # This keeps to the index: see `run` in search.py.
    .order_by(decisions.c.ref.desc(), decisions.c.id.desc())
    .limit(sa.bindparam("limit", type_=sa.Integer))
)


def logged_refs(connection: sa.Connection, refs: Collection[str]) -> set[str]:
    """Those of the refs that some decision has."""
    if connection.dialect.name == "sqlite":
        found = connection.exec_driver_sql(_SQLITE_LOGGED, (orjson.dumps([*refs]).decode(),))
    else:
        found = connection.exec_driver_sql(_POSTGRESQL_LOGGED, ([*refs],))
    return set(found.scalars())


def latest_named(connection: sa.Connection, ref: str, limit: int) -> list[int]:
    """The last decisions with this ref, rising."""
    return sorted(connection.scalars(_LATEST, {"ref": ref, "limit": limit}))


def find_queued(connection: sa.Connection, numbers: Collection[int]) -> dict[int, int]:
    """For those of the decisions that came while their part was in the queue, the one that was."""
    rows = read_decisions(connection, numbers, "truth")
    is_kept = rows.retest_of > read_head(connection).last_pruned
    closed = rows[rows.retest & rows.answered & (rows.outcome == 0) & is_kept]
    return dict(zip(closed.id.tolist(), closed.retest_of.tolist(), strict=True))


def decisions_of_parts(connection: sa.Connection, numbers: Collection[int]) -> dict[int, list[int]]:
    """For each of these decisions, all those on its part, rising. The first may be pruned.

    Parts are told apart as in an export: by their refs, unless those come round again.
    """
    rows, ref = read_decisions(connection, numbers), decisions.c.ref
    names = set(filter(None, rows.ref))
    chunks = [ref.in_(some) & ref.is_not(None) for some in in_chunks(names)]  # As in the index.
    counted = sum(connection.scalar(sa.select(sa.func.count()).where(each)) or 0 for each in chunks)
    named: dict[str, set[int]] = {}
    for each in chunks if name_parts(len(names), counted) else ():
        for name, number in connection.execute(sa.select(ref, decisions.c.id).where(each)):
            named.setdefault(name, set()).add(number)
    found = {number: [number] for number in numbers}
    links = zip(rows.id.tolist(), rows.retest_of.tolist(), rows.ref, strict=True)
    for number, earlier, name in links:
        if name in named:
            found[number] = sorted({*named[name], earlier or number})
    return found
