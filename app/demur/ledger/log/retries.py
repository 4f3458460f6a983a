"""Finds the decisions that were for one part, which a recalibration may count only once."""

from collections.abc import Collection

import sqlalchemy as sa

from demur.ledger.log.audits import read_rows
from demur.ledger.schema import decisions
from demur.tables.exports.refs import name_parts

_REFS_AT_ONCE = 500


def find_retries(connection: sa.Connection, numbers: Collection[int]) -> set[int]:
    """Those of these decisions whose part had an earlier one."""
    refs, firsts = _parts(connection, numbers)
    return {number for number, ref in refs.items() if firsts.get(ref, number) < number}


def find_namesakes(connection: sa.Connection, numbers: Collection[int]) -> set[int]:
    """Every decision for the parts of these, if the parts have refs."""
    named = list(_parts(connection, numbers)[1])
    return {
        number
        for start in range(0, len(named), _REFS_AT_ONCE)
        for number in connection.scalars(
            sa.select(decisions.c.id).where(_among(named[start : start + _REFS_AT_ONCE]))
        )
    }


def _parts(
    connection: sa.Connection, numbers: Collection[int]
) -> tuple[dict[int, str], dict[str, int]]:
    """The ref of each decision that has one, and the first decision of each part's ref."""
    refs = {row.id: row.ref for row in read_rows(connection, numbers, "ref") if row.ref}
    named, ref = sorted(set(refs.values())), decisions.c.ref
    query = sa.select(ref, sa.func.min(decisions.c.id), sa.func.count()).group_by(ref)
    found = [
        row
        for start in range(0, len(named), _REFS_AT_ONCE)
        for row in connection.execute(query.where(_among(named[start : start + _REFS_AT_ONCE])))
    ]
    are_parts = name_parts(len(found), sum(count for *_, count in found))
    return refs, {name: first for name, first, _ in found if are_parts}


def _among(refs: list[str]) -> sa.ColumnElement[bool]:
    return decisions.c.ref.in_(refs) & decisions.c.ref.is_not(None)  # As the index is defined.
