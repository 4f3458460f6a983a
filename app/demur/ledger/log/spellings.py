"""The ways in which the log spells a context. A filter on press A is about press `a` too.

A rule puts a part in a segment by `Values.find`, so a filter must match by the same.
"""

from collections.abc import Mapping

import sqlalchemy as sa

from demur.ledger.control.bundles import read_manifest
from demur.ledger.schema import contexts, head, revisions
from demur.tables.cells import Names, Values, fold
from demur.tables.schema.segments import Segments

Spellings = Mapping[str, list[str]]
"""By each name that the log has for one thing, the values that mean the wanted one."""

# Each costs a look at the index. Past so many, as with serial numbers, only the case may differ.
_MOST_LISTED = 2_000


def find_spellings(connection: sa.Connection, wanted: Mapping[str, str]) -> list[Spellings]:
    """One for each name in `wanted`."""
    names = _distinct(connection, contexts.c.name, sa.true()) if wanted else []
    return [
        {
            each: _spellings(connection, each, value)
            for each in {name, *(other for other in names if fold(other) == fold(name))}
        }
        for name, value in wanted.items()
    ]


def _spellings(connection: sa.Connection, name: str, value: str) -> list[str]:
    logged, wanted = (
        _distinct(connection, contexts.c.value, contexts.c.name == name),
        Values([value]),
    )
    others = {each for each in logged if wanted.find(each)}
    if len(logged) == _MOST_LISTED:
        others |= {value.lower(), value.upper(), value.title()}
    others.discard(value)
    segments = _segments(connection) if others else Segments()
    if column := Names(segments.values).find(name):  # A model may keep `a` and `A` apart.
        digit = segments.digit(column, value)
        others = {each for each in others if segments.digit(column, each) == digit}
    return [value, *sorted(others)]


def _distinct(
    connection: sa.Connection, column: sa.Column[str], where: sa.ColumnElement[bool]
) -> list[str]:
    """The first values of a column, by a loose scan of the index."""
    least = sa.select(sa.func.min(column).label("found")).where(where)
    seen = least.cte(recursive=True)
    following = least.where(column > seen.c.found).correlate(seen).scalar_subquery()
    seen = seen.union_all(sa.select(following).where(seen.c.found.is_not(None)))
    found = connection.scalars(sa.select(seen.c.found).limit(_MOST_LISTED))
    return [each for each in found if each is not None]


def _segments(connection: sa.Connection) -> Segments:
    """The active model's."""
    active = sa.select(revisions.c.model).where(revisions.c.revision == head.c.revision)
    model = connection.scalar(active)
    return Segments.of(dict(read_manifest(connection, model)["segments"]) if model else {})
